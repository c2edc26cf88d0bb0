project('consumer', 'c')

executable('consumer', 'main.c', dependencies: dependency('gpuevent', version: '>= 1.0'))

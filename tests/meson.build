subdir('fake_cuda')
subdir('bench')

catch2_dep = dependency('catch2', required: get_option('tests'), include_type: 'system')
if not catch2_dep.found()
  subdir_done()
endif

subdir('support')
subdir('unit')
subdir('conformance')
subdir('programs')
subdir('abi')
subdir('stress')

/* Stands in for clBLAS. Its setup fails while STAND_IN_CLBLAS_FAILS is set. */

#include <stdlib.h>

int clblasSetup(void) { return getenv("STAND_IN_CLBLAS_FAILS") != NULL ? -6 : 0; }

# SS_CUDA
# Decides whether the GPU backend is built, and words that in ss_cuda_summary. It is built if CUDA
# and NCCL are found; asking for either with --with-cuda or --with-nccl makes their absence fatal.
AC_DEFUN([SS_CUDA], [
    AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
        [build the GPU backend with the CUDA toolkit in DIR @<:@default: if one is found@:>@])],
        [], [with_cuda=guess])
    AC_ARG_WITH([nccl], [AS_HELP_STRING([--with-nccl@<:@=DIR@:>@],
        [use the NCCL in DIR @<:@default: the toolkit's or the system's@:>@])],
        [], [with_nccl=guess])
    AC_ARG_VAR([CUDA_HOME], [the CUDA toolkit, if --with-cuda names none])
    AC_ARG_VAR([NVCC], [the CUDA compiler])
    AC_ARG_VAR([NVCCFLAGS], [its flags, with the GPUs to compile for])
    dnl Machine code for Ampere, Ada and Hopper; for other GPUs the driver compiles the PTX.
    : "${NVCCFLAGS=-O2 -arch=compute_75 -code=compute_75,sm_80,sm_90}"

    ss_cuda_lack=
    AS_IF([test "$with_cuda" = no || test "$with_nccl" = no],
          [ss_cuda_lack="turned off"],
          [_SS_CUDA_FIND
           AS_IF([test -n "$ss_cuda_lack" && test "$with_cuda$with_nccl" != guessguess],
                 [AC_MSG_ERROR([the GPU backend was asked for, but $ss_cuda_lack])])])
    AS_IF([test -z "$ss_cuda_lack"],
          [ss_cuda_summary="yes, with CUDA $CUDA_MAJOR in $ss_cuda_home"],
          [ss_cuda_summary="no: $ss_cuda_lack"])
    AC_SUBST([CUDA_CPPFLAGS])
    AC_SUBST([CUDA_LDFLAGS])
    AC_SUBST([CUDA_MAJOR])
    AM_CONDITIONAL([CUDA], [test -z "$ss_cuda_lack"])
])

# Sets NVCC, CUDA_CPPFLAGS, CUDA_LDFLAGS and CUDA_MAJOR, or says in ss_cuda_lack what is missing.
AC_DEFUN([_SS_CUDA_FIND], [
    AS_CASE([$with_cuda],
            [yes|guess], [ss_nvcc_path="${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin"],
            [ss_nvcc_path="$with_cuda/bin"])
    AC_PATH_PROG([NVCC], [nvcc], [], [$ss_nvcc_path])
    AS_IF([test -z "$NVCC"], [ss_cuda_lack="nvcc was not found"], [
        ss_cuda_home=$(dirname "$(dirname "$(readlink -f "$NVCC")")")
        CUDA_MAJOR=$("$NVCC" --version | sed -n 's/.*release \(@<:@0-9@:>@*\).*/\1/p')
        AS_CASE([$with_nccl], [yes|guess], [], [_SS_CUDA_PREFIX([$with_nccl])])
        _SS_CUDA_PREFIX([$ss_cuda_home])
        _SS_CUDA_LINKS([CUDA 12 or later with cuBLAS], [cublas_v2.h], [CUBLAS_VER_MAJOR >= 12],
                       [-lcublas -lcudart], [cublasDestroy(0)])
        _SS_CUDA_LINKS([NCCL 2.22 or later], [nccl.h], [NCCL_VERSION_CODE >= 22200],
                       [-lnccl], [ncclCommAbort(0)])
        _SS_CUDA_COMPILES
    ])
])

# _SS_CUDA_PREFIX(DIR)
# The run path is a DT_RUNPATH, so LD_LIBRARY_PATH can put other libraries first.
AC_DEFUN([_SS_CUDA_PREFIX], [
    AS_IF([test "$1" != /usr], [
        CUDA_CPPFLAGS="$CUDA_CPPFLAGS -isystem $1/include"
        AS_IF([test -d "$1/lib64"], [ss_lib="$1/lib64"], [ss_lib="$1/lib"])
        CUDA_LDFLAGS="$CUDA_LDFLAGS -L$ss_lib -Wl,--enable-new-dtags -Wl,-rpath,$ss_lib"
    ])
])

# _SS_CUDA_LINKS(WHAT, HEADER, CONDITION, LIBRARIES, CALL)
AC_DEFUN([_SS_CUDA_LINKS], [
    AS_IF([test -z "$ss_cuda_lack"], [
        AC_MSG_CHECKING([for $1])
        ss_CPPFLAGS=$CPPFLAGS ss_LIBS=$LIBS
        CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS" LIBS="$CUDA_LDFLAGS $4 $LIBS"
        AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$2>]],
                                        [[_Static_assert($3, "too old"); $5;]])],
                       [AC_MSG_RESULT([yes])],
                       [AC_MSG_RESULT([no]); ss_cuda_lack="$1 was not found"])
        CPPFLAGS=$ss_CPPFLAGS LIBS=$ss_LIBS
    ])
])

# nvcc refuses host compilers that are newer than itself.
AC_DEFUN([_SS_CUDA_COMPILES], [
    AS_IF([test -z "$ss_cuda_lack"], [
        AC_MSG_CHECKING([whether nvcc works])
        : >conftest.cu
        AS_IF(["$NVCC" $NVCCFLAGS -E conftest.cu >/dev/null 2>&AS_MESSAGE_LOG_FD],
              [AC_MSG_RESULT([yes])],
              [AC_MSG_RESULT([no]); ss_cuda_lack="nvcc does not work; see config.log"])
        rm -f conftest.cu
    ])
])

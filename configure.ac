AC_PREREQ([2.69])
AC_INIT([shardsim], [0.1.0])
AC_CONFIG_SRCDIR([cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_CHECK_PROGS([ss_compiler], [gcc cc clang])
AS_IF([test -z "$CC$ss_compiler"],
      [AC_MSG_ERROR([no C compiler; on Debian or Ubuntu: apt-get install build-essential])])
: "${CFLAGS=-O2 -g}"
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [$AR_FLAGS])
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static dlopen])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([sqrt], [m])

SS_COMPILER_FLAGS

PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [SS_MISSING([pkg-config])])
SS_LIBRARY([MPI], [ompi-c], [4.0], [libopenmpi-dev])
SS_LIBRARY([HWLOC], [hwloc], [2.1], [libhwloc-dev])
SS_LIBRARY([YAML], [yaml-0.1], [0.2], [libyaml-dev])
SS_LIBRARY([CHECK], [check], [0.13], [check])
AC_PATH_PROG([MPIRUN], [mpirun])
AS_IF([test -z "$MPIRUN"], [SS_MISSING([openmpi-bin])])
AC_ARG_VAR([PYTHON], [the Python 3 that runs the tests])
AC_PATH_PROG([PYTHON], [python3])
AS_IF([test -z "$PYTHON"], [SS_MISSING([python3])])
SS_STOP_IF_MISSING

SS_CUDA

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

$PACKAGE_STRING
  compiler             $CC $CFLAGS
  warnings as errors   $enable_werror
  ASan and UBSan       $enable_sanitizers
  Open MPI             $ss_MPI_version
  hwloc                $ss_HWLOC_version
  libyaml              $ss_YAML_version
  Check                $ss_CHECK_version
  Python, for tests    $PYTHON
  GPU backend          $ss_cuda_summary
  install prefix       $prefix
SUMMARY

# Requirements. What is missing is collected, so that one run of configure names every package.

# SS_MISSING(DEBIAN-PACKAGE)
AC_DEFUN([SS_MISSING], [ss_missing="$ss_missing $1"])

# SS_LIBRARY(PREFIX, PKG-CONFIG-NAME, OLDEST-VERSION, DEBIAN-PACKAGE)
# Sets PREFIX_CFLAGS, PREFIX_LIBS and ss_PREFIX_version. The library's headers count as the
# system's, so our warnings do not apply to them.
AC_DEFUN([SS_LIBRARY], [
    PKG_CHECK_MODULES([$1], [$2 >= $3], [], [SS_MISSING([$4])])
    $1_CFLAGS=$(echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g')
    ss_$1_version=$($PKG_CONFIG --modversion $2 2>/dev/null) || ss_$1_version="from $1_LIBS"
])

AC_DEFUN([SS_STOP_IF_MISSING], [
    AS_IF([test -n "$ss_missing"],
          [AC_MSG_ERROR([some requirements are missing or too old; on Debian or Ubuntu:
    apt-get install$ss_missing])])
])

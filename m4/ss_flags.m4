# SS_COMPILER_FLAGS
# Sets SS_CFLAGS and SS_LDFLAGS, and adds --enable-werror and --enable-sanitizers.
AC_DEFUN([SS_COMPILER_FLAGS], [
    AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])],
                  [], [enable_werror=no])
    AC_ARG_ENABLE([sanitizers],
                  [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])],
                  [], [enable_sanitizers=no])

    dnl A fused multiply-add would round differently from the GPU kernels and the reference.
    SS_CFLAGS="-std=c11 -ffp-contract=off -fno-math-errno -fno-semantic-interposition -ftree-vectorize"
    SS_CFLAGS="$SS_CFLAGS -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings"
    SS_CFLAGS="$SS_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition"
    SS_CFLAGS="$SS_CFLAGS -Wpointer-arith -Wimplicit-fallthrough"
    dnl Tables leave out their trailing zeroes.
    SS_CFLAGS="$SS_CFLAGS -Wno-missing-field-initializers"
    AS_IF([test "$enable_werror" = yes], [SS_CFLAGS="$SS_CFLAGS -Werror"])
    AS_IF([test "$enable_sanitizers" = yes], [
        SS_LDFLAGS="-fsanitize=address,undefined,float-cast-overflow"
        SS_CFLAGS="$SS_CFLAGS $SS_LDFLAGS -fno-sanitize-recover=all -fno-omit-frame-pointer"
    ])
    AC_SUBST([SS_CFLAGS])
    AC_SUBST([SS_LDFLAGS])
    AC_SUBST([SS_SANITIZERS], [$enable_sanitizers])
])

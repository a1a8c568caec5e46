/* The command line. */
#include <stdio.h>

int main(void)
{
    return puts("shardsim " PACKAGE_VERSION) < 0;
}

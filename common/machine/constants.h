/* The step-time model's fitted constants. */
#ifndef SS_MACHINE_CONSTANTS_H
#define SS_MACHINE_CONSTANTS_H

typedef struct ss_constants {
#define CONSTANT(name, value) double name;
#include "common/machine/constants.def"
#undef CONSTANT
} ss_constants;

static inline ss_constants ss_fitted_constants(void)
{
    return (ss_constants){
#define CONSTANT(name, value) .name = (value),
#include "common/machine/constants.def"
#undef CONSTANT
    };
}

#endif

/* The fastest settings that pass. */
#ifndef SS_TUNE_FASTEST_H
#define SS_TUNE_FASTEST_H

#include "common/tune/tuner.h"

ss_candidates ss_find_fastest(ss_tuner *tuner);

#endif

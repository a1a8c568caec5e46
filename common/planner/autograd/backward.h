/* The backward half of the tape, as autograd's engine runs it: the latest node first. */
#ifndef SS_PLANNER_AUTOGRAD_BACKWARD_H
#define SS_PLANNER_AUTOGRAD_BACKWARD_H

#include "common/planner/autograd/tape.h"

void ss_backward(ss_planner *p);

#endif

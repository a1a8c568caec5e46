/* FSDP1's state dicts (_state_dict_utils.py, _unshard_param_utils.py and _optim_utils.py). */
#ifndef SS_PLANNER_FSDP1_STATE_DICT_H
#define SS_PLANNER_FSDP1_STATE_DICT_H

#include "common/planner/fsdp1/state.h"

ss_unit_hook ss_fsdp1_summon, ss_fsdp1_end_summon;
ss_state_dict_hook ss_fsdp1_save_model, ss_fsdp1_save_optimizer;
ss_state_dict_hook ss_fsdp1_load_model, ss_fsdp1_load_optimizer;

#endif

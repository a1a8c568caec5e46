/* Each declares a model and emits its forward; the file of its name has it. */
#ifndef SS_MODEL_FAMILIES_ARCHITECTURES_H
#define SS_MODEL_FAMILIES_ARCHITECTURES_H

#include "common/model/families/net.h"

ss_status ss_build_llama(ss_net *net, ss_error *err);
ss_status ss_build_gpt2(ss_net *net, ss_error *err);
ss_status ss_build_gptj(ss_net *net, ss_error *err); /* in gpt2.c */
ss_status ss_build_neox(ss_net *net, ss_error *err);
ss_status ss_build_opt(ss_net *net, ss_error *err);
ss_status ss_build_t5(ss_net *net, ss_error *err);
ss_status ss_build_bert(ss_net *net, ss_error *err);
ss_status ss_build_vit(ss_net *net, ss_error *err);

#endif

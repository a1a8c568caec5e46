/* Modules that BERT and ViT have in common. */
#ifndef SS_MODEL_ENCODER_H
#define SS_MODEL_ENCODER_H

#include "common/model/families/net.h"

typedef struct ss_encoder {
    bool eager;
    double dropout, attention_dropout;
} ss_encoder;

/* Reads the activation too, and becomes the net's own state. */
ss_encoder *ss_read_encoder(ss_net *net, double dropout);

void ss_add_query_key_value(ss_net *net, bool bias);
void ss_add_intermediate(ss_net *net);
int32_t ss_call_intermediate(ss_net *net, int32_t x);
void ss_add_pooler(ss_net *net, uint64_t width);
int32_t ss_call_pooler(ss_net *net, int32_t x);

/* Call each block of a list, with `forward` as its body. */
int32_t ss_call_blocks(ss_net *net, const char *list, int32_t x,
                       int32_t (*forward)(ss_net *net, int32_t x));

#endif

/* Reading users' files into text and trees. Failures are SS_EINPUT. */
#ifndef SS_BASE_DOCUMENT_H
#define SS_BASE_DOCUMENT_H

#include "common/base/node.h"

/* A whole file as terminated UTF-8 with LF line ends, whatever its BOM, UTF-16 or CRLF. */
ss_status ss_read_text(ss_arena *arena, const char *path, const char **text_out, ss_error *err);

/* `name` is the file name that positions carry. */
ss_status ss_parse_yaml(ss_arena *arena, const char *name, const char *text, ss_node **root_out,
                        ss_error *err);
ss_status ss_parse_json(ss_arena *arena, const char *name, const char *text, ss_node **root_out,
                        ss_error *err);

/* ss_read_text(), then the parser that suits the file. */
ss_status ss_read_document(ss_arena *arena, const char *path, ss_node **root_out, ss_error *err);

#endif

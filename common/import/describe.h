/* Writing the settled settings as a scenario's keys. Private to this folder. */
#ifndef SS_IMPORT_DESCRIBE_H
#define SS_IMPORT_DESCRIBE_H

#include "common/import/importer.h"

/* All keys but the cluster's. */
ss_status ss_describe_imported_job(ss_import *import);

#endif

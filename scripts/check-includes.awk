# Check that includes run one way, in C files named by their path from the root.

BEGIN {
    count = split("base machine plan exec job model import planner checkpoint payload findings " \
                  "fixes tune diagnose report", names)
    for (i = 1; i <= count; i++)
        level["common/" names[i]] = i
    level["sim"] = level["backend"] = level["launch"] = count + 1
    level["cli"] = count + 2
    level["tests"] = level["bench"] = count + 3
    plans_only = "^(common/plan|common/exec|sim|backend|launch)$"
    knows_jobs = "^common/(job|model|import|planner)$"
}

function folder_of(path, parts) {
    split(path, parts, "/")
    return parts[1] == "common" ? parts[1] "/" parts[2] : parts[1]
}

function refuse(why) {
    print FILENAME ":" FNR ": " why
    failed = 1
}

# The header of the job, the model or the planner that `header` is or brings in; or "".
function job_header(header, line, pieces, inner, n, i) {
    if (header in brings)
        return brings[header]
    brings[header] = folder_of(header) ~ knows_jobs ? header : ""
    while ((getline line < header) > 0)
        if (line ~ /^#include "/ && split(line, pieces, "\""))
            inner[++n] = pieces[2]
    close(header)
    for (i = 1; i <= n && brings[header] == ""; i++)
        brings[header] = job_header(inner[i])
    return brings[header]
}

/^[ \t]*#[ \t]*include/ {
    own = folder_of(FILENAME)
    split($0, pieces, /["<>]/)
    header = pieces[2]
    is_ours = /include[ \t]*"/
    if (!(own in level))
        refuse(own "/ has no place in the order of folders")
    else if (is_ours && !(folder_of(header) in level))
        refuse("include " header " by its path from the root")
    else if (is_ours && folder_of(header) != own && level[folder_of(header)] >= level[own])
        refuse(own "/ may not include " header)
    else if (is_ours && own ~ plans_only && job_header(header) != "")
        refuse(own "/ knows only plans, but this brings in " job_header(header))
    else if (header ~ /^(cuda|nccl|cublas|nvml)/ && own != "backend" && own != "tests")
        refuse("only backend/ includes " header)
    else if (header == "mpi.h" && own ~ /^common/)
        refuse("common/ may not include " header)
}

END { exit failed }

# Check that includes run one way, in C files named by their path from the root.

BEGIN {
    count = split("base job model import plan exec explain report", names)
    for (i = 1; i <= count; i++)
        level["common/" names[i]] = i
    level["sim"] = level["backend"] = level["launch"] = count + 1
    level["cli"] = count + 2
    level["tests"] = level["bench"] = count + 3
}

function folder_of(path, parts) {
    split(path, parts, "/")
    return parts[1] == "common" ? parts[1] "/" parts[2] : parts[1]
}

function refuse(why) {
    print FILENAME ":" FNR ": " why
    failed = 1
}

/^[ \t]*#[ \t]*include/ {
    own = folder_of(FILENAME)
    split($0, pieces, /["<>]/)
    header = pieces[2]
    if (!(own in level))
        refuse(own "/ has no place in the order of folders")
    else if (/include[ \t]*"/ && !(folder_of(header) in level))
        refuse("include " header " by its path from the root")
    else if (/include[ \t]*"/ && folder_of(header) != own && level[folder_of(header)] >= level[own])
        refuse(own "/ may not include " header)
    else if (header ~ /^(cuda|nccl|cublas|nvml)/ && own != "backend" && own != "tests")
        refuse("only backend/ includes " header)
    else if (header == "mpi.h" && own ~ /^common/)
        refuse("common/ may not include " header)
}

END { exit failed }

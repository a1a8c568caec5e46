# Print "CALLER CALLEE" for each C file that names a function of another, for tsort to find circles
# in. Refuse a name that is given to two things.

function define(name) {
    if (name in home && home[name] != FILENAME) {
        print FILENAME ":" FNR ": " name " is also defined in " home[name] | "cat >&2"
        failed = 1
    }
    home[name] = FILENAME
}

/^[ \t]*(\/\*|\* )/ { next }

# As clang-format lays them out, a function's name starts at the margin and its body a line later.
/^[A-Za-z_].*\(/ {
    heading = $0
    sub(/\(.*/, "", heading)
    sub(/.*[ *]/, "", heading)
}

/^[{]$/ && heading ~ /^ss_/ {
    define(heading)
    is_function[heading] = 1
}

/^[}]/ || /^[^ ].*;/ { heading = "" }

/^(typedef )?(struct|enum|union) ss_[a-z0-9_]+ [{]/ {
    match($0, /ss_[a-z0-9_]+/)
    if (FILENAME ~ /\.h$/ && substr($0, RSTART, RLENGTH) != "ss_backend") # each backend has its own
        define(substr($0, RSTART, RLENGTH))
}

/^ / && (FILENAME !~ /\.h$/ || heading in is_function) {
    for (line = $0; match(line, /ss_[a-z0-9_]+/); line = substr(line, RSTART + RLENGTH))
        names[FILENAME, substr(line, RSTART, RLENGTH)] = 1
}

END {
    for (key in names) {
        split(key, pair, SUBSEP)
        if (pair[2] in is_function)
            print pair[1], home[pair[2]]
    }
    exit failed
}

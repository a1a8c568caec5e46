/* The opcodes of Python's pickle format that carry plain data. */
#ifndef SS_BASE_PICKLE_OPCODES_H
#define SS_BASE_PICKLE_OPCODES_H

typedef enum ss_pickle_opcode {
    SS_PICKLE_PROTO = 0x80,
    SS_PICKLE_FRAME = 0x95,
    SS_PICKLE_STOP = '.',
    SS_PICKLE_MARK = '(',
    SS_PICKLE_EMPTY_DICT = '}',
    SS_PICKLE_SETITEM = 's',
    SS_PICKLE_SETITEMS = 'u',
    SS_PICKLE_EMPTY_LIST = ']',
    SS_PICKLE_APPEND = 'a',
    SS_PICKLE_APPENDS = 'e',
    SS_PICKLE_EMPTY_TUPLE = ')',
    SS_PICKLE_TUPLE = 't',
    SS_PICKLE_TUPLE1 = 0x85,
    SS_PICKLE_TUPLE2 = 0x86,
    SS_PICKLE_TUPLE3 = 0x87,
    SS_PICKLE_BINUNICODE = 'X',
    SS_PICKLE_SHORT_BINUNICODE = 0x8C,
    SS_PICKLE_BININT1 = 'K',
    SS_PICKLE_BININT2 = 'M',
    SS_PICKLE_BININT = 'J',
    SS_PICKLE_LONG1 = 0x8A,
    SS_PICKLE_BINFLOAT = 'G',
    SS_PICKLE_NONE = 'N',
    SS_PICKLE_NEWTRUE = 0x88,
    SS_PICKLE_NEWFALSE = 0x89,
    SS_PICKLE_BINPUT = 'q',
    SS_PICKLE_LONG_BINPUT = 'r',
    SS_PICKLE_MEMOIZE = 0x94,
    SS_PICKLE_BINGET = 'h',
    SS_PICKLE_LONG_BINGET = 'j'
} ss_pickle_opcode;

#endif

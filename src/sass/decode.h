/* Turns one instruction word into facts. Nothing here depends on a disassembler. */
#pragma once

#include "sass/opcodes.h" /* enum sass_op: OP_UNKNOWN, then OP_BRA, OP_LDG and so on */
#include "sass/regset.h"
#include "sass/word.h"

/* The tables of one GPU generation. */
struct sass_arch;

/* The row of those tables that describes an instruction. */
struct sass_form;

/* `sm` is 90 for Hopper. NULL if there are no tables for it. */
const struct sass_arch *sass_arch_find(unsigned sm);

enum sass_flow {
    FLOW_NEXT,
    FLOW_BRANCH,          /* BRA, to `offset` */
    FLOW_BRANCH_INDIRECT, /* BRX, BRXU */
    FLOW_CALL,            /* CALL.REL, to `offset` */
    FLOW_CALL_INDIRECT,   /* CALL.REL Rn, within the section */
    FLOW_CALL_ABSOLUTE,   /* CALL.ABS, which may leave the section */
    FLOW_RETURN,          /* RET.REL */
    FLOW_RETURN_ABSOLUTE, /* RET.ABS */
    FLOW_JUMP_ABSOLUTE,   /* JMP, JMX, JMXU */
    FLOW_EXIT,
};

enum sass_offset_kind {
    OFFSET_NONE,
    OFFSET_TARGET, /* names the instruction at next + offset: BRA, BSSY, LEPC, ... */
    OFFSET_BASE,   /* a register is added to next + offset: RET.REL, BRX, ... */
};

enum sass_flag {
    /* Reads and writes its registers after issue, so that only a scoreboard says when. */
    INSN_ASYNC = 1 << 0,
    /* A warpgroup MMA: it owns its general registers from the fence until WARPGROUP.DEPBAR. */
    INSN_WGMMA = 1 << 1,
    /* WARPGROUP.DEPBAR; `depbar_count` groups may still be running after it. */
    INSN_WGMMA_WAIT = 1 << 2,
    /* May wait for other threads, switch to a sibling path, or change the active lanes. */
    INSN_YIELDS = 1 << 3,
    /* Control may fall through although the guard holds: BRA.DIV, `BRA P1`, `EXIT P1`, ... */
    INSN_CONDITIONAL = 1 << 4,
    /* Its destinations may keep some of their old value, so the write leaves them live. */
    INSN_PARTIAL_WRITE = 1 << 5,
    INSN_COLLECTIVE_BEGIN = 1 << 6,
    INSN_COLLECTIVE_END = 1 << 7,
    /* Reads SR_CLOCKLO, by CS2R, CS2UR, S2R or S2UR. */
    INSN_CLOCK_READ = 1 << 8,
    /* USETMAXREG, to `register_count` */
    INSN_REGISTERS_RELEASE = 1 << 9,
    INSN_REGISTERS_ACQUIRE = 1 << 10,
    /* RPCMOV. For a few instructions the compiler keeps a value in the hidden registers where a
       lane's resume address goes when it waits, so nothing may diverge or yield in between. */
    INSN_RPC_SAVE = 1 << 11,
    INSN_RPC_RESTORE = 1 << 12,
    /* LEPC before sm_90. It writes its own address, so moving it changes the result. */
    INSN_OWN_ADDRESS = 1 << 13,
    /* A block-scaled MMA of sm_120, which has one more reuse bit: see sass_clear_reuse. */
    INSN_SCALED = 1 << 14,
    /* WARPGROUP.ARRIVE: see sass_wgmma_claims. */
    INSN_WGMMA_FENCE = 1 << 15,
};

struct sass_predicate {
    sass_reg reg; /* P0 to PT, or UP0 to UPT */
    bool negated;
};

enum sass_operand_kind {
    OPERAND_REGISTER, /* of any of the four files */
    OPERAND_IMMEDIATE,
    OPERAND_CONSTANT,   /* c[bank][reg + value] */
    OPERAND_ADDRESS,    /* see sass_memory_operands */
    OPERAND_DESCRIPTOR, /* gdesc[URn], and the bracketed register groups of TMA */
    OPERAND_OTHER,      /* special registers, barriers, branch targets */
};

/* What an OPERAND_OTHER is. Its `value` is the number, mask or offset. */
enum sass_other {
    OTHER_SPECIAL_REGISTER,
    OTHER_BARRIER, /* a convergence barrier */
    OTHER_SCOREBOARD,
    OTHER_TARGET,
    OTHER_PREDICATES, /* PR or UPR, as `reg` says */
};

/* What an OPERAND_DESCRIPTOR or OPERAND_ADDRESS is for. */
enum sass_group {
    GROUP_PLAIN,
    GROUP_MATRIX,        /* gdesc[URn] */
    GROUP_TENSOR_MEMORY, /* tmem[URn] */
    GROUP_INSTRUCTION,   /* idesc[URn] */
};

struct sass_operand {
    uint8_t kind;
    uint8_t width; /* consecutive registers from `reg` */
    uint8_t bank;
    bool written;
    bool negated;
    bool is_data; /* its width follows the instruction's data size */
    uint8_t other;
    uint8_t group;
    sass_reg reg;
    /* Of an address or constant. REG_END where the form has none, as opposed to URZ. */
    sass_reg uniform;
    sass_reg descriptor;
    int32_t value; /* the low half, for the immediate of MOV.64 */
};

enum {
    SASS_MAX_OPERANDS = 10,
    SASS_MAX_MEMORY_OPERANDS = 2,
};

struct sass_insn {
    struct sass_word word;
    const struct sass_arch *arch;
    const struct sass_form *form;
    struct regset uses; /* the guard included */
    struct regset defs;
    int64_t offset; /* bytes from the next instruction */
    enum sass_op op;
    uint16_t flags;
    uint8_t flow;
    uint8_t offset_kind;
    struct sass_predicate guard;
    struct sass_predicate condition; /* the second predicate of a branch or EXIT, else PT */
    /* Cycles after issue within which a fixed-latency instruction has finished reading and
       writing, whatever the consumer. 0 with INSN_WGMMA, and with INSN_ASYNC unless some chips
       that run this code ignore its scoreboard: then both must be waited for. */
    uint8_t latency;
    uint8_t categories;        /* BIT(enum category) */
    uint8_t depbar_scoreboard; /* DEPBAR.LE SBn, count; otherwise SASS_NO_SCOREBOARD */
    uint8_t depbar_count;
    uint16_t register_count;
    uint8_t operand_count;
    struct sass_operand operands[SASS_MAX_OPERANDS]; /* in the order that they are printed */
};

/* False, with `op` OP_UNKNOWN, for a word that the tables do not describe. */
bool sass_decode(const struct sass_arch *arch, struct sass_word word, struct sass_insn *insn);

/* Re-encodes the offset of a word whose kind is not OFFSET_NONE. False if it does not fit. */
bool sass_set_offset(const struct sass_arch *arch, struct sass_word *word, int64_t offset);

/* Clears the reuse flags of `word`, a copy of the instruction, so that it caches no operand for the
   next one. Returns whether any was set. */
bool sass_clear_reuse(const struct sass_insn *insn, struct sass_word *word);

const char *sass_op_name(enum sass_op op);

/* The values are those of `static_memory_space` in traces. */
enum sass_space {
    SPACE_NONE,
    SPACE_LOCAL,
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_CONSTANT,
    SPACE_GLOBAL_TO_SHARED,
    SPACE_SURFACE,
    SPACE_TEXTURE,
    SPACE_DISTRIBUTED_SHARED,
    SPACE_TENSOR_MEMORY,
};

/* The address is base * scale + uniform + offset, in 64 bits if either register is a pair. */
struct sass_memory {
    enum sass_space space; /* of this operand: LDGSTS has one shared and one global */
    sass_reg base;         /* RZ if there is none */
    sass_reg uniform;      /* URZ if there is none; never the descriptor */
    sass_reg descriptor;   /* desc[URn], or URZ */
    sass_reg data;         /* first register loaded or stored, or RZ; an atomic's source */
    sass_reg upper_data;   /* with a `size` of 32, where the last 16 bytes are; else RZ */
    sass_reg result;       /* what an atomic returns, or RZ */
    bool base_is_pair;
    bool uniform_is_pair;
    bool loads;
    bool stores;
    uint8_t scale;
    uint8_t size;          /* bytes for each lane */
    uint8_t skipped_words; /* with a `size` of 32, a bit for each word that is not accessed */
    int32_t offset;
};

/* Fills `memory` in operand order and returns how many there are. Constant banks, textures,
   surfaces, TMA and addresses that are only named (CCTL, QSPC) give none. An mbarrier operation
   gives 8 bytes and no `data`; LDSM and STSM give the bytes in a lane's registers. The `data` of
   USTGR and UREDGR is a uniform register.

   Blackwell's LDG.256 and STG.256 have a `size` of 32, in two runs of four registers that need not
   be neighbours: `data` and `upper_data`. Where words are skipped, each run closes up over
   them and is shorter. */
unsigned sass_memory_operands(const struct sass_insn *insn,
                              struct sass_memory memory[SASS_MAX_MEMORY_OPERANDS]);

/* Describes an LDC, ULDC or LDCU whose offset in its bank comes from a register. */
bool sass_indexed_constant(const struct sass_insn *insn, struct sass_memory *memory);

/* Describes an LDTM or STTM. Its `size` covers at most the first four of its registers. */
bool sass_tensor_cells(const struct sass_insn *insn, struct sass_memory *memory);

/* No record has the addresses of these. */
bool uses_texture_or_surface(const struct sass_insn *insn);

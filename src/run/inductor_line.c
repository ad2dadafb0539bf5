#include "run/inductor_line.h"

#include "base/file.h"
#include "run/python_files.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

enum {
    MAX_FILE_BYTES = 256 << 20,
    MAX_GRAPHS = 100000,
    KEY_WITHIN = 1024, /* bytes of the start of a graph's file */
};

/* A graph is stored as a pickle. That is only scanned for strings and numbers, and never run. */
enum opcode {
    PICKLE_MEMOIZE = 0x94,
    PICKLE_PAIR = 0x86,
    PICKLE_APPENDS = 'e',
    PICKLE_APPEND = 'a',
};

struct pickle {
    struct span rest;
    ARRAY(struct span) memo; /* absent for what is no string */
    struct span text;        /* if the last opcode gave a string */
    uint64_t number;         /* the last one given */
};

static bool take_little_endian(struct span *rest, size_t size, uint64_t *number)
{
    *number = 0;
    if (size > rest->size)
        return false;
    memcpy(number, rest->text, size);
    *rest = span_between(rest->text + size, span_end(*rest));
    return true;
}

/* Returns the opcode, or 0 for one that is not known. */
static int take_opcode(struct pickle *pickle)
{
    static const char *const with_argument_of[] = {
        [0] = "()]}Nabesu0R\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x93\x94t",
        [1] = "KhC\x80\x8a\x8c",
        [2] = "M",
        [4] = "JjXB",
        [8] = "G\x95",
    };
    uint64_t opcode, argument;
    size_t size = 0;
    if (!take_little_endian(&pickle->rest, 1, &opcode) || opcode == 0)
        return 0;
    while (size <= 8 && !(with_argument_of[size] && strchr(with_argument_of[size], (int)opcode)))
        size++;
    if (size > 8 || !take_little_endian(&pickle->rest, size, &argument))
        return 0;
    if (opcode == PICKLE_MEMOIZE)
        return array_push(&pickle->memo, pickle->text) ? PICKLE_MEMOIZE : 0;
    if (opcode != 0x95) /* a frame of the file, which can begin anywhere */
        pickle->text = (struct span){0};
    if (strchr("KMJ", (int)opcode))
        pickle->number = argument;
    if (strchr("hj", (int)opcode) && argument < pickle->memo.count)
        pickle->text = pickle->memo.items[argument];
    if (strchr("CXB\x8a\x8c", (int)opcode)) {
        if (argument > pickle->rest.size)
            return 0;
        pickle->text = (struct span){pickle->rest.text, argument};
        pickle->rest = span_between(span_end(pickle->text), span_end(pickle->rest));
    }
    return (int)opcode;
}

/* The map is a list of pairs: the first line of a stretch of code, and a traceback or None. */
static struct span traceback_at(struct span graph, uint32_t line)
{
    struct pickle pickle = {.rest = graph};
    struct span found = {0};
    int opcode;
    while ((opcode = take_opcode(&pickle)) && !span_is(pickle.text, "cache_linemap"))
        continue;
    for (bool has_pair = false; opcode && opcode != PICKLE_APPENDS && opcode != PICKLE_APPEND;) {
        struct span text = pickle.text;
        opcode = take_opcode(&pickle);
        /* A long list is stored in parts, and an empty one is followed by the next member. */
        if (opcode == PICKLE_APPENDS && value_opens_with(pickle.rest, '('))
            opcode = take_opcode(&pickle);
        has_pair |= strchr("KMJ", opcode) != NULL;
        if (!has_pair && pickle.text.text && opcode != PICKLE_MEMOIZE)
            break;
        if (opcode == PICKLE_PAIR && pickle.number <= line)
            found = text;
    }
    array_free(&pickle.memo);
    return opcode ? found : (struct span){0};
}

static bool starts_with_key(const char *path, struct span key)
{
    char start[KEY_WITHIN];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd >= 0 ? read(fd, start, sizeof start) : 0;
    if (fd >= 0)
        close(fd);
    return size > 0 && memmem(start, (size_t)size, key.text, key.size);
}

static bool read_regular_file(const char *path, struct buffer *content)
{
    struct error ignored;
    return file_is_regular(path) && file_read(path, MAX_FILE_BYTES, content, &ignored);
}

/* The code is CACHE/xx/KEY.py, and its graph is under CACHE/fxgraph. */
static void read_graph(const char *code, struct buffer *graph)
{
    const char *name = strrchr(code, '/') + 1;
    struct span key = {name, strlen(name) - strlen(".py")};
    struct buffer pattern = {0};
    for (const char *at = code; at < name - strlen("xx/"); at++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_puts(&pattern, "fxgraph/*/*/*");
    glob_t found = {0};
    glob(buffer_string(&pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && i < MAX_GRAPHS && graph->size == 0; i++) {
        if (starts_with_key(found.gl_pathv[i], key))
            read_regular_file(found.gl_pathv[i], graph);
    }
    globfree(&found);
    buffer_free(&pattern);
}

struct traceback_frame {
    struct span file, function, source;
    uint64_t line;
};

/* Takes `File "a.py", line 3, in f`, and the source on the next line. */
static bool take_frame(struct span *rest, struct traceback_frame *frame)
{
    if (!rest->text || !span_take_through(rest, "File \"") ||
        !span_take_item(rest, '"', &frame->file) || !span_take(rest, ", line ") ||
        !span_take_number(rest, 10, &frame->line) || !span_take(rest, ", in ") ||
        !span_take_item(rest, '\n', &frame->function))
        return false;
    struct span next = *rest;
    frame->source = span_take_item(&next, '\n', &frame->source) ? span_trim(frame->source) : next;
    return true;
}

/* The cache outlasts edits that only move the model's lines. 0 unless the line is certain. */
static uint32_t current_line(const char *file, const struct traceback_frame *frame)
{
    struct buffer content = {0};
    struct span rest =
        read_regular_file(file, &content) ? span_of_buffer(&content) : (struct span){0};
    uint32_t number = 0, found = 0, count = 0;
    for (struct span line; found != frame->line && span_take_item(&rest, '\n', &line);) {
        number++;
        if (frame->source.size > 0 && span_equal(span_trim(line), frame->source)) {
            found = number;
            count++;
        }
    }
    buffer_free(&content);
    return found == frame->line || count == 1 ? found : 0;
}

static void move_site(struct span traceback, struct call_site *site)
{
    /* Another program with the same graph shares its entry in the cache. */
    bool is_this_program = false;
    char *file = NULL;
    struct traceback_frame chosen = {0};
    for (struct traceback_frame frame; take_frame(&traceback, &frame);) {
        char *path = strndup(frame.file.text, frame.file.size);
        is_this_program |= span_is(frame.file, site->file);
        bool is_better = path && owner_of_file(path) >= owner_of_file(site->file);
        free(is_better ? file : path);
        if (is_better) {
            file = path;
            chosen = frame;
        }
    }
    uint32_t line = file && is_this_program ? current_line(file, &chosen) : 0;
    free(line ? site->file : file);
    if (line) {
        free(site->function);
        site->file = file;
        site->line = line;
        site->function = strndup(chosen.function.text, chosen.function.size);
    }
}

void inductor_line_find(const struct call_site *generated, struct call_site *site)
{
    struct buffer code = {0}, graph = {0};
    /* Code that begins with a string had that put in after the map was made. */
    if (site->file && is_inductor_file(generated->file) &&
        read_regular_file(generated->file, &code) && strncmp(buffer_string(&code), "r\"", 2) != 0)
        read_graph(generated->file, &graph);
    if (graph.size > 0)
        move_site(traceback_at(span_of_buffer(&graph), generated->line), site);
    buffer_free(&code);
    buffer_free(&graph);
}

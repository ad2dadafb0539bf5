#include "base/locate.h"

#include "base/buffer.h"
#include "base/file.h"

#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PACKAGE_FOLDERS "{lib,local/lib}/python3*/{site,dist}-packages"

/* Patterns for the folders under each kind of root. */
static const struct layout {
    const char *search_path;
    const char *in_prefix;
    const char *in_packages;
    int access;
} layouts[] = {
    [LOCATE_PROGRAM] = {"PATH", "bin", "{nvidia/*/bin,triton/backends/nvidia/bin,*/bin}", X_OK},
    [LOCATE_LIBRARY] = {"LD_LIBRARY_PATH", "{lib64,lib,extras/CUPTI/lib64,targets/*/lib}",
                        "{nvidia/*/lib,triton/backends/nvidia/lib/cupti}", R_OK},
};

struct search {
    const char *name;
    const struct layout *layout;
    locate_visitor *visit;
    void *context;
};

/* What the dynamic loader knows. */
struct loaded {
    struct buffer package_folders; /* separated by colons */
    char own_path[PATH_MAX];
};

static bool offer(const struct search *search, const char *path)
{
    return file_is_regular(path) && access(path, search->layout->access) == 0 &&
           search->visit(path, search->context);
}

/* `root` is a plain path of `length` bytes; `folders` is a pattern below it, or empty. */
static bool search_under(const struct search *search, const char *root, size_t length,
                         const char *folders)
{
    struct buffer pattern = {0};
    for (size_t i = 0; i < length; i++) {
        if (strchr("\\*?[]{},", root[i]))
            buffer_putc(&pattern, '\\');
        buffer_putc(&pattern, root[i]);
    }
    buffer_printf(&pattern, "/%s%s%s", folders, *folders ? "/" : "", search->name);

    bool found = false;
    glob_t matches = {0};
    if (length > 0 && glob(buffer_string(&pattern), GLOB_BRACE, NULL, &matches) == 0) {
        for (size_t i = 0; i < matches.gl_pathc && !found; i++)
            found = offer(search, matches.gl_pathv[i]);
    }
    globfree(&matches);
    buffer_free(&pattern);
    return found;
}

static bool search_list(const struct search *search, const char *roots, const char *folders)
{
    while (roots && *roots) {
        size_t length = strcspn(roots, ":");
        if (search_under(search, roots, length, folders))
            return true;
        roots += length + (roots[length] == ':');
    }
    return false;
}

static bool search_toolkit(const struct search *search, const char *root)
{
    return root && search_under(search, root, strlen(root), search->layout->in_prefix);
}

static bool search_environment(const struct search *search, const char *prefix)
{
    char packages[256];
    snprintf(packages, sizeof packages, PACKAGE_FOLDERS "/%s", search->layout->in_packages);
    return search_toolkit(search, prefix) ||
           (prefix && search_under(search, prefix, strlen(prefix), packages));
}

/* Finds the folder at `relative` from the folder of `file`. */
static bool folder_near(const char *file, const char *relative, char folder[PATH_MAX])
{
    const char *slash = file ? strrchr(file, '/') : NULL;
    if (!slash)
        return false;
    char roundabout[PATH_MAX];
    int size = snprintf(roundabout, PATH_MAX, "%.*s/%s", (int)(slash - file), file, relative);
    return size < PATH_MAX && realpath(roundabout, folder);
}

static bool search_near(const struct search *search, const char *file, const char *relative)
{
    char prefix[PATH_MAX];
    return folder_near(file, relative, prefix) && search_environment(search, prefix);
}

/* In a wheel, our own file is <packages>/cutracer/bin/cutracer or its like under lib/. */
static bool search_beside_own_wheel(const struct search *search, const char *own_path)
{
    char path[PATH_MAX];
    return folder_near(own_path, "../_installation.py", path) &&
           folder_near(own_path, "../..", path) &&
           search_under(search, path, strlen(path), search->layout->in_packages);
}

/* The wheels of the Python that a user would start, which need not be the one that has ours. */
static bool search_python_on_path(const struct search *search)
{
    char pattern[256];
    snprintf(pattern, sizeof pattern, "../" PACKAGE_FOLDERS "/%s", search->layout->in_packages);
    return search_list(search, getenv("PATH"), pattern);
}

static void note_package_folder(struct buffer *folders, const char *library)
{
    static const char marker[] = "-packages/";
    const char *found = strstr(library, marker);
    if (!found)
        return;
    size_t length = (size_t)(found - library) + strlen(marker) - 1;
    if (folders->size == 0 || !memmem(folders->data, folders->size, library, length)) {
        buffer_append(folders, library, length);
        buffer_putc(folders, ':');
    }
}

static int note_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct loaded *loaded = context;
    note_package_folder(&loaded->package_folders, object->dlpi_name);

    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        bool is_ours = segment->p_type == PT_LOAD && (uintptr_t)layouts - start < segment->p_memsz;
        const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
        if (is_ours && !realpath(path, loaded->own_path))
            loaded->own_path[0] = '\0';
    }
    return 0;
}

static bool search_process(const struct search *search)
{
    struct loaded loaded = {0};
    dl_iterate_phdr(note_object, &loaded);

    /* Unlike /proc/self/exe, this does not follow a virtual environment's link to its Python. */
    const char *program = (const char *)getauxval(AT_EXECFN);
    bool found =
        search_list(search, buffer_string(&loaded.package_folders), search->layout->in_packages) ||
        search_list(search, getenv("CUTRACER_PACKAGE_PATH"), search->layout->in_packages) ||
        search_near(search, program, "..") || search_environment(search, getenv("VIRTUAL_ENV")) ||
        search_environment(search, getenv("CONDA_PREFIX")) ||
        search_beside_own_wheel(search, loaded.own_path) ||
        search_near(search, loaded.own_path, "..") ||
        search_near(search, loaded.own_path, "../build/venv") ||
        search_near(search, loaded.own_path, "../../venv"); /* from a build tree in build/ */
    buffer_free(&loaded.package_folders);
    return found;
}

bool locate_each(const char *name, enum locate_kind kind, locate_visitor *visit, void *context)
{
    const struct search search = {name, &layouts[kind], visit, context};
    return search_list(&search, getenv(search.layout->search_path), "") ||
           search_toolkit(&search, getenv("CUDA_HOME")) ||
           search_toolkit(&search, getenv("CUDA_PATH")) ||
           search_toolkit(&search, "/usr/local/cuda") || search_process(&search) ||
           search_python_on_path(&search);
}

static bool take_first(const char *path, void *context)
{
    return snprintf(context, PATH_MAX, "%s", path) < PATH_MAX;
}

bool locate_file(const char *name, enum locate_kind kind, char path[PATH_MAX])
{
    return locate_each(name, kind, take_first, path);
}

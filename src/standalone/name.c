/* Which names a model can have. A name becomes a function, the start of a macro and two file names. */
#include <dlfcn.h>
#include <fnmatch.h>
#include <string.h>

#include "base/lock.h"
#include "standalone/model.h"

enum { MAX_NAME_BYTES = 100 };

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Shell patterns: the keywords of C and C++, what compilers and the standard headers define, and our own names. */
static const char reserved[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield "
    "compl concept const const_cast consteval constexpr constinit continue decltype default delete do double "
    "dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace "
    "new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local "
    "throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor "
    "xor_eq main std linux unix i386 NULL alloca assert errno offsetof signbit *_t *__* INT*_* UINT*_* SIZE_MAX "
    "SIZE_WIDTH PTRDIFF_* SIG_ATOMIC_* WCHAR_* WINT_* tnk_* TNK_* TENON_KERNELS_* ";

static bool is_reserved(const char *name) {
    for (const char *word = reserved; *word; word = strchr(word, ' ') + 1)
        if (fnmatch(phrase_of("%.*s", (int)strcspn(word, " "), word).text, name, 0) == 0) return true;
    return false;
}

/* The model would take the place of such a function in the whole program. libm's handle finds libc's names too. */
static bool is_in_c_library(const char *name) {
    void *library = library_open("libm.so.6", RTLD_LAZY | RTLD_NOLOAD);
    bool found = library && dlsym(library, name);
    library_close(library);
    return found;
}

static const char *fault_of(const char *name) {
    if (!strspn(name, LETTERS) || name[strspn(name, LETTERS "0123456789_")])
        return "it must start with a letter, and hold only ASCII letters, digits and underscores";
    if (strlen(name) > MAX_NAME_BYTES) return "it has more than 100 characters";
    if (is_reserved(name)) return "C, C++ or the generated code reserves it; choose another";
    return is_in_c_library(name) ? "the C library has that name; choose another" : NULL;
}

bool model_check_name(const char *name) {
    if (!name) return fail_argument("standalone: the name is NULL");
    const char *fault = fault_of(name);
    if (!fault) return true;
    Text quoted = {0};
    text_add_quoted(&quoted, name);
    failure_record(TN_ERROR_ARGUMENT, "standalone: %.200s cannot name a C function: %s", text_string(&quoted), fault);
    text_free(&quoted);
    return false;
}

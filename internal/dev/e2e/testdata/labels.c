/* A module that attaches a number to a key of any type. LABELS.SET key does, and LABELS.GET key reads it. */
#include <stdint.h>

static void (*SetModuleAttribs)(void *, const char *, int, int), (*SaveUnsigned)(void *, uint64_t), (*CloseKey)(void *);
static void *(*OpenKey)(void *, void *, int);
static int (*CreateCommand)(void *, const char *, void *, const char *, int, int, int), (*ReplyWithLongLong)(void *, long long);
static int (*CreateKeyMetaClass)(void *, const char *, int, void *), (*SetKeyMeta)(int, void *, uint64_t), (*GetKeyMeta)(int, void *, uint64_t *);
static uint64_t (*LoadUnsigned)(void *);
static int class;

static int load(void *io, uint64_t *label, int version) { *label = LoadUnsigned(io); return 1; }
static void save(void *io, void *value, uint64_t *label) { SaveUnsigned(io, *label); }

static int set(void *ctx, void **argv, int argc) {
    void *key = OpenKey(ctx, argv[1], 3 /* read and write */);
    int failed = SetKeyMeta(class, key, 42);
    CloseKey(key);
    return ReplyWithLongLong(ctx, !failed);
}

static int get(void *ctx, void **argv, int argc) {
    uint64_t label = 0;
    void *key = OpenKey(ctx, argv[1], 1 /* read */);
    GetKeyMeta(class, key, &label);
    CloseKey(key);
    return ReplyWithLongLong(ctx, label);
}

int RedisModule_OnLoad(void *ctx, void **argv, int argc) {
    int (*GetApi)(const char *, void *) = *(void **)ctx; /* a context starts with it */
#define GET(name) GetApi("RedisModule_" #name, &name)
    if (GET(SetModuleAttribs) || GET(SaveUnsigned) || GET(LoadUnsigned) || GET(CreateCommand) || GET(OpenKey) || GET(CloseKey) ||
        GET(ReplyWithLongLong) || GET(CreateKeyMetaClass) || GET(SetKeyMeta) || GET(GetKeyMeta))
        return 1;
    SetModuleAttribs(ctx, "labels", 1, 1);
    struct { uint64_t version, flags, none; void *copy, *rename, *move, *unlink, *release, *load, *save, *others[4]; } methods = {
        .version = 1, .load = load, .save = save};
    class = CreateKeyMetaClass(ctx, "labl", 0, &methods);
    return class < 0 || CreateCommand(ctx, "labels.set", set, "write", 1, 1, 1) || CreateCommand(ctx, "labels.get", get, "readonly", 1, 1, 1);
}

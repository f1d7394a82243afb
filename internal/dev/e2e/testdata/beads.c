/* A module with one data type, whose values hold nothing. BEADS.SET key creates one. */
#include <stdint.h>

static void (*SetModuleAttribs)(void *, const char *, int, int), (*SaveUnsigned)(void *, uint64_t), (*CloseKey)(void *);
static void (*EmitAOF)(void *, const char *, const char *, ...);
static void *(*CreateDataType)(void *, const char *, int, void *), *(*OpenKey)(void *, void *, int);
static int (*CreateCommand)(void *, const char *, void *, const char *, int, int, int), (*ReplicateVerbatim)(void *);
static int (*ModuleTypeSetValue)(void *, void *, void *), (*ReplyWithSimpleString)(void *, const char *), (*WrongArity)(void *);
static uint64_t (*LoadUnsigned)(void *);
static void *type;
static char bead;

static void *load(void *io, int version) { LoadUnsigned(io); return &bead; }
static void save(void *io, void *value) { SaveUnsigned(io, 1); }
static void rewrite(void *io, void *key, void *value) { EmitAOF(io, "BEADS.SET", "s", key); }
static void release(void *value) {}

static int set(void *ctx, void **argv, int argc) {
    if (argc != 2) return WrongArity(ctx);
    void *key = OpenKey(ctx, argv[1], 3 /* read and write */);
    ModuleTypeSetValue(key, type, &bead);
    CloseKey(key);
    ReplicateVerbatim(ctx);
    return ReplyWithSimpleString(ctx, "OK");
}

int RedisModule_OnLoad(void *ctx, void **argv, int argc) {
    int (*GetApi)(const char *, void *) = *(void **)ctx; /* a context starts with it */
#define GET(name) GetApi("RedisModule_" #name, &name)
    if (GET(SetModuleAttribs) || GET(SaveUnsigned) || GET(LoadUnsigned) || GET(EmitAOF) || GET(CreateDataType) || GET(CreateCommand) ||
        GET(OpenKey) || GET(CloseKey) || GET(ModuleTypeSetValue) || GET(ReplicateVerbatim) || GET(ReplyWithSimpleString) || GET(WrongArity))
        return 1;
    SetModuleAttribs(ctx, "beads", 1, 1);
    struct { uint64_t version; void *load, *save, *rewrite, *memory, *digest, *release; } methods = {1, load, save, rewrite, 0, 0, release};
    type = CreateDataType(ctx, "bead-type", 0, &methods);
    return !type || CreateCommand(ctx, "beads.set", set, "write", 1, 1, 1);
}

/* Some illegal operands crash LLVM's disassembler. This calls it, and reports a crash as a rejected instruction. */

#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>

size_t LLVMDisasmInstruction(void *context, uint8_t *data, uint64_t size, uint64_t address, char *text, size_t room);

static sigjmp_buf caller;
static volatile sig_atomic_t is_inside;

static void on_crash(int number) {
    if (is_inside) siglongjmp(caller, 1);
    signal(number, SIG_DFL);
    raise(number);
}

__attribute__((constructor)) static void install(void) {
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_NODEFER};
    sigaction(SIGSEGV, &action, NULL);
}

int disassemble(void *context, uint8_t *data, int size, char *text, int room) {
    if (sigsetjmp(caller, 0)) return is_inside = 0;
    is_inside = 1;
    int taken = LLVMDisasmInstruction(context, data, size, 0, text, room);
    is_inside = 0;
    return taken;
}

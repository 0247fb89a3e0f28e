/* Stands where Nsight does, and prints the NVTX ranges. */
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static int depth;

static int push(const char *name)
{
    fprintf(stderr, "range %d %s\n", depth, name);
    return depth++;
}

static int pop(void)
{
    return --depth;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    NvtxFunctionTable table;
    unsigned size;
    ((const NvtxExportTableCallbacks *)get_table(NVTX_ETID_CALLBACKS))
        ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
#endif

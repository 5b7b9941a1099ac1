/* What Wine 8 lacks, for test_wine.sh. */
#include <windows.h>
#include <ntsecapi.h>

/* Libraries written in Rust take their random numbers from this. */
__declspec(dllexport) BOOL ProcessPrng(void *data, SIZE_T size) { return RtlGenRandom(data, size); }

/* Qt aborts unless Windows.UI.ViewManagement.UISettings tells it the theme's colours.
   Its factory and its instance each need only the first method after IInspectable's six. */
static HRESULT query_interface(void *self, void *id, void **out) { *out = self; return S_OK; }
static ULONG count_references(void *self) { return 1; }
#define OBJECT(method) {query_interface, count_references, count_references, 0, 0, 0, method}

static HRESULT get_color_value(void *self, int kind, DWORD *bgra) {
    enum { BACKGROUND, FOREGROUND };
    *bgra = kind == BACKGROUND ? 0xffffffff : kind == FOREGROUND ? 0x000000ff : 0xd77800ff;
    return S_OK;
}
static void *settings_methods[] = OBJECT(get_color_value), *settings = settings_methods;

static HRESULT activate_instance(void *self, void **out) { *out = &settings; return S_OK; }
static void *factory_methods[] = OBJECT(activate_instance), *factory = factory_methods;

__declspec(dllexport) HRESULT DllGetActivationFactory(void *name, void **out) {
    *out = &factory;
    return S_OK;
}

/* Calls a function of the quirk driver's own, which no registry lists. */
#include "../common.h"

int main(void) {
    find_device();
    int (*add)(int, int) = clGetExtensionFunctionAddressForPlatform(platform, "clAddQUIRK");
    REQUIRE(add, "no such function");
    printf("%d\n", add(40, 2));
}

#include <stdio.h>

int main(void)
{
    printf("cutracer, version %s\n", CUTRACER_VERSION);
    return 0;
}

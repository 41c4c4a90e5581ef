#define D3D 10
#include "d3d.h"

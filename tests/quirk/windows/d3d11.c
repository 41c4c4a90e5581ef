#define D3D 11
#include "d3d.h"

#include <answer.h>

kernel void answer(global int *out)
{
    *out = ANSWER;
}

"""Print a kernel of over 200 lines, in which only one loop needs exact floating point."""

HELPERS = 24

for n in range(HELPERS):
    print(
        f"uint mix_{n}(uint x)\n{{\n    x ^= x >> {n % 13 + 3};\n    x *= {2 * n + 10001}u;\n"
        f"    if (x & {1 << n % 8})\n        x += {n};\n    return x;\n}}\n"
    )
calls = "".join(f"    hash = mix_{n}(hash);\n" for n in range(HELPERS))
print(f"""kernel void mixed(global const float *values, global float *sums, global uint *hashes)
{{
    size_t id = get_global_id(0);
    uint hash = hashes[id];
{calls}    hashes[id] = hash;
    float total = 0, lost = 0;
    for (int n = 0; n < 100; n++) {{
        float term = values[100 * id + n] - lost;
        float next = total + term;
        lost = (next - total) - term;
        total = next;
    }}
    sums[id] = total;
}}""")

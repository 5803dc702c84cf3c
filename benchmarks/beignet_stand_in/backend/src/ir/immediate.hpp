#pragma once

// GCC 6 and later reject this union.
struct Immediate {
    union {
      const Immediate *immVec[];
      void *p;
    } data;
};

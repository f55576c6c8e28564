// Marks from C. With joulemark installed in a virtual environment:
//
//   cc marks.c -I$VIRTUAL_ENV/include -L$VIRTUAL_ENV/lib -Wl,-rpath,$VIRTUAL_ENV/lib
//   -ljoulemark_mark joulemark run -- ./a.out

#include <joulemark/mark.h>
#include <stdio.h>

enum { block_size = 100000, block_count = 20 };

static int is_prime(int number) {
  for (int divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return 0;
  }
  return number > 1;
}

int main(void) {
  int primes = 0;
  joulemark_begin("primes");
  for (int block = 0; block < block_count; ++block) {
    joulemark_begin("block");
    for (int i = 0; i < block_size; ++i) primes += is_prime(block * block_size + i);
    joulemark_add_work("numbers", block_size);
    joulemark_end("block");
  }
  joulemark_end("primes");
  printf("%d primes\n", primes);
  return 0;
}

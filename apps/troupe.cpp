#include <troupe/main.h>

int main(int argc, char** argv) { return troupe::main(argc, argv); }

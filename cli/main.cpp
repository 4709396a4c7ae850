#include "cli/program.hpp"

int main(int argc, char** argv) { return krylith::cli::run_program(argc, argv); }

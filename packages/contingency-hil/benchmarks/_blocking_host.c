/* The least that a host can do: block in read, and answer each response. No schedule, no log. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* usage: host PORT RESPONSES OPENING_LINES COMMAND_LINE */
int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const int port = open(argv[1], O_RDWR | O_NOCTTY);
  if (write(port, argv[3], strlen(argv[3])) < 0) return 1;
  const size_t command_size = strlen(argv[4]);
  char bytes[4096];
  for (int left = atoi(argv[2]); left > 0;) {
    const ssize_t size = read(port, bytes, sizeof bytes - 1);
    if (size <= 0) return 1;
    bytes[size] = 0;
    if (strstr(bytes, "response") && write(port, argv[4], command_size) > 0) --left;
  }
  usleep(20000);
  return 0;
}

"""Programs for two ranks. test_ways.py explains the marks."""

C = r"""
#include <math.h>
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define SHOW(value) (rank ? printf("%g\n", (double)(value)) : 0)

struct particle {
  int64_t id;
  float mass;
  double place[2];
};

static int rank;
static const double sent[4] = {1, NAN, 3, 4};
static double got[8];

static MPI_Datatype particle_type(void) {
  MPI_Datatype type;
  MPI_Type_create_struct(3, (int[]){1, 1, 2},
                         (MPI_Aint[]){0, offsetof(struct particle, mass), offsetof(struct particle, place)},
                         (MPI_Datatype[]){MPI_INT64_T, MPI_FLOAT, MPI_DOUBLE}, &type);
  MPI_Type_commit(&type);
  return type;
}

static void send_all(void) {
  const struct particle particles[2] = {{0}, {0x7ff8000000000000, NAN, {1, NAN}}};
  for (int i = 0; i < 10; i++)
    MPI_Send(sent, 4, MPI_DOUBLE, 1, 0, WORLD);
  MPI_Send(sent, sizeof sent, MPI_BYTE, 1, 0, WORLD);
  MPI_Send(particles, 2, particle_type(), 1, 0, WORLD);
  MPI_Send(&(double){atof("nan")}, 1, MPI_DOUBLE, 1, 0, WORLD); // ORIGIN:parsed
}

static void receive_all(void) {
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status status;
  int flag = 0, index, count = 0;
  got[5] = NAN;
  MPI_Recv(got, 8, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE), SHOW(got[1]); // BOTH:received:0
  SHOW(got[5]); // UNKNOWN
  MPI_Irecv(got, 4, MPI_DOUBLE, 0, 0, WORLD, requests);
  MPI_Wait(requests, &status), SHOW(got[1]); // BOTH:received:0
  MPI_Irecv(got, 4, MPI_DOUBLE, 0, 0, WORLD, requests + 1);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), SHOW(got[1]); // BOTH:received:0
  MPI_Irecv(got, 4, MPI_DOUBLE, 0, 0, WORLD, requests + 1);
  MPI_Waitany(2, requests, &index, &status), SHOW(got[1]); // BOTH:received:0
  MPI_Irecv(got, 4, MPI_DOUBLE, 0, 0, WORLD, requests + 1);
  while (!count)
    MPI_Testsome(2, requests, &count, &index, MPI_STATUSES_IGNORE); // ORIGIN:some:0
  SHOW(got[1]); // FROM:some
  MPI_Irecv(got, 4, MPI_DOUBLE, 0, 0, WORLD, requests);
  while (!flag)
    MPI_Test(requests, &flag, MPI_STATUS_IGNORE); // ORIGIN:test:0
  SHOW(got[1]); // FROM:test
  MPI_Recv_init(got, 4, MPI_DOUBLE, 0, 0, WORLD, requests);
  MPI_Start(requests), MPI_Wait(requests, &status), SHOW(got[1]); // BOTH:received:0
  MPI_Start(requests), MPI_Wait(requests, &status), SHOW(got[1]); // BOTH:received:0
  got[1] = NAN;
  MPI_Wait(requests, &status), SHOW(got[1]); // UNKNOWN
  MPI_Request_free(requests);
  MPI_Message message;
  MPI_Mprobe(0, 0, WORLD, &message, &status);
  MPI_Mrecv(got, 4, MPI_DOUBLE, &message, &status), SHOW(got[1]); // BOTH:received:0
  MPI_Datatype every_other;
  MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &every_other);
  MPI_Type_commit(&every_other);
  got[1] = NAN;
  MPI_Irecv(got, 1, every_other, 0, 0, WORLD, requests);
  MPI_Type_free(&every_other);
  MPI_Wait(requests, &status), SHOW(got[2]); // BOTH:received:0
  SHOW(got[1]); // UNKNOWN
  MPI_Recv(got, sizeof sent, MPI_BYTE, 0, 0, WORLD, &status), SHOW(got[1]); // UNKNOWN
  struct particle particles[2];
  MPI_Recv(particles, 2, particle_type(), 0, 0, WORLD, &status); // ORIGIN:particles:0
  SHOW(particles[1].mass); // FROM:particles
  SHOW(particles[1].place[1]); // FROM:particles
  printf("%lx\n", particles[1].id);
  MPI_Recv(got, 1, MPI_DOUBLE, 0, 0, WORLD, &status), SHOW(*got); // FROM:parsed
}

static void together(void) {
  MPI_Comm reversed;
  MPI_Request request;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Sendrecv(sent, 4, MPI_DOUBLE, rank, 0, got, 4, MPI_DOUBLE, rank, 0, reversed, MPI_STATUS_IGNORE); // ORIGIN:pair:0
  SHOW(got[1]); // FROM:pair
  memcpy(got, sent, sizeof sent);
  MPI_Bcast(got, 4, MPI_DOUBLE, 0, WORLD), SHOW(got[1]); // BOTH:received:0
  memcpy(got, sent, sizeof sent);
  MPI_Bcast(got, 4, MPI_DOUBLE, 1, WORLD), SHOW(got[1]); // UNKNOWN
  MPI_Allgather(sent, 4, MPI_DOUBLE, got, 4, MPI_DOUBLE, WORLD), SHOW(got[1]); // BOTH:received:0
  MPI_Gatherv(sent, 2, MPI_DOUBLE, rank ? got : NULL, (int[]){2, 2}, (int[]){4, 0}, MPI_DOUBLE, 1, WORLD); // ORIGIN:gather:0
  SHOW(got[5]); // FROM:gather
  MPI_Allreduce(sent, got, 4, MPI_DOUBLE, MPI_SUM, WORLD), SHOW(got[1]); // BOTH:received
  memcpy(got, sent, sizeof sent);
  MPI_Ibcast(got, 4, MPI_DOUBLE, 0, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE); // ORIGIN:later:0
  SHOW(got[1]); // FROM:later
  MPI_Scatter((double[]){0, NAN}, 1, MPI_DOUBLE, got, 1, MPI_DOUBLE, 0, WORLD), SHOW(*got); // BOTH:received:0
  MPI_Scan(sent, got, 4, MPI_DOUBLE, MPI_SUM, WORLD), SHOW(got[1]); // BOTH:received
}

static void through_file(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, "state.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at(file, 0, sent, 4, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_read(file, got, 4, MPI_DOUBLE, MPI_STATUS_IGNORE), SHOW(got[1]); // BOTH:read:state.bin
  MPI_File_close(&file);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  (rank ? receive_all : send_all)();
  together();
  if (rank)
    through_file();
  MPI_Finalize();
}
"""

FORTRAN = r"""
program messages
#if defined F08
  use mpi_f08
  type(MPI_Request) :: requests(1)
#elif defined MODULE
  use mpi
  integer :: requests(1)
#else
  include 'mpif.h'
  integer :: requests(1)
#endif
  real(8) :: sent(2), got(2)
  integer :: rank, e
  sent = transfer(int(z'7ff8000000000000', 8), sent(1))
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  if (rank == 0) then
    call MPI_Send(sent, 2, MPI_REAL8, 1, 0, MPI_COMM_WORLD, e)
    call MPI_Send(sent, 1, MPI_DOUBLE_COMPLEX, 1, 0, MPI_COMM_WORLD, e)
  else
    call MPI_Recv(got, 2, MPI_REAL8, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e) ! ORIGIN:blocking:0
    print *, got ! FROM:blocking
    call MPI_Irecv(got, 1, MPI_DOUBLE_COMPLEX, 0, 0, MPI_COMM_WORLD, requests(1), e)
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, e) ! ORIGIN:posted:0
    print *, got(2) ! FROM:posted
  end if
  call MPI_Finalize(e)
end program
"""

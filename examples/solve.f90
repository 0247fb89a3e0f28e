! Uploads links and solves for three colours of a point source. Start quarkd, then run it.
! Build: gfortran client/fortran/quarkd.f90 examples/solve.f90 -Lbuild/lib -lquarkd
program solve
    use, intrinsic :: iso_c_binding
    use quarkd
    implicit none
    integer(c_int), parameter :: n = 4, nt = 8
    complex(c_double), target, save :: u(3, 3, 4, n, n, n, nt), b(3, 4, n, n, n, nt, 3), x(3, 4, n, n, n, nt, 3)
    type(c_ptr) :: session, gauge
    type(quarkd_error) :: err
    type(quarkd_result) :: results(3)
    integer :: c

    ! Your own links go here. These turn each colour into the next along x, and are 1 otherwise.
    u = 0
    b = 0
    do c = 1, 3
        u(mod(c, 3) + 1, c, 1, :, :, :, :) = 1
        u(c, c, 2:, :, :, :, :) = 1
        b(c, 1, 1, 1, 1, 1, c) = 1
    end do

    call check(quarkd_connect(session, err))
    call check(quarkd_upload(session, [n, n, n, nt], c_loc(u), gauge, err))
    call check(quarkd_solve(gauge, quarkd_action(kappa=0.12_c_double, kappa_normalised=.true.), &
        [(c_loc(b(1, 1, 1, 1, 1, 1, c)), c = 1, 3)], [(c_loc(x(1, 1, 1, 1, 1, 1, c)), c = 1, 3)], results, err, &
        quarkd_options(tolerance=1e-12_c_double)))
    call quarkd_disconnect(session)

    print '(a, es10.2)', 'largest residual', maxval(results%residual)
    print '(a, 3es24.16)', 'one site along x', real(x(:, 1, 2, 1, 1, 1, 1))

contains

    subroutine check(status)
        integer(c_int), intent(in) :: status
        if (status /= QUARKD_OK) error stop quarkd_message(err)
    end subroutine
end program

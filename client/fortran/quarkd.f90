! libquarkd for Fortran. It has every constant, type and function of quarkd.h, which describes them, and below some
! calls that suit Fortran better. docs/porting.md says how the arguments are passed.
!
! By default, links are u(3, 3, 4, nx, ny, nz, nt) with u(row, column, ...), and a spinor is b(3, 4, nx, ny, nz, nt), in
! double precision. Each function returns QUARKD_OK, or a status whose cause quarkd_message gives.
module quarkd
    use, intrinsic :: iso_c_binding
    implicit none

    ! `make` generates these declarations, and writes the whole module to build/include/quarkd.f90.
    include "../../build/generated/quarkd_api.inc"

contains

    function quarkd_message(err) result(text)
        type(quarkd_error), intent(in) :: err
        character(:), allocatable :: text
        character(512) :: whole
        whole = transfer(err%message, whole)
        text = whole(:index(whole, c_null_char) - 1)
    end function

    integer(c_int) function quarkd_connect(session, err, address)
        type(c_ptr), intent(out) :: session
        type(quarkd_error), intent(inout) :: err
        character(*), intent(in), optional :: address
        if (present(address)) then
            quarkd_connect = quarkd_connect_c(trim(address) // c_null_char, session, err)
        else
            quarkd_connect = quarkd_connect_c(session=session, err=err)
        end if
    end function

    ! Starts the quarkd on the PATH for this session alone.
    integer(c_int) function quarkd_connect_private(session, err)
        type(c_ptr), intent(out) :: session
        type(quarkd_error), intent(inout) :: err
        quarkd_connect_private = quarkd_connect_private_c(session=session, err=err)
    end function

    ! `links` is the c_loc of your array; with per_direction, that of an array of four such.
    integer(c_int) function quarkd_upload(session, dims, links, gauge, err, layout)
        type(c_ptr), intent(in) :: session, links
        integer(c_int), intent(in) :: dims(4)
        type(c_ptr), intent(out) :: gauge
        type(quarkd_error), intent(inout) :: err
        type(quarkd_layout), intent(in), optional :: layout
        type(quarkd_layout) :: own_layout
        character(kind=c_char), pointer :: bytes(:)
        if (present(layout)) own_layout = layout
        call c_f_pointer(links, bytes, [1])
        quarkd_upload = quarkd_gauge_upload_from(session, dims, own_layout, bytes, gauge, err)
    end function

    ! Solves for the sources as one batch. Each is given by its c_loc, and has a solution and a result.
    integer(c_int) function quarkd_solve(gauge, action, sources, solutions, results, err, options, layout)
        type(c_ptr), intent(in) :: gauge, sources(:), solutions(size(sources))
        type(quarkd_action), intent(in) :: action
        type(quarkd_result), intent(out) :: results(size(sources))
        type(quarkd_error), intent(inout) :: err
        type(quarkd_options), intent(in), optional :: options
        type(quarkd_layout), intent(in), optional :: layout
        type(quarkd_layout) :: own_layout
        if (present(layout)) own_layout = layout
        quarkd_solve = quarkd_solve_arrays(gauge, action, options, own_layout, size(sources), sources, solutions, results, err)
    end function
end module

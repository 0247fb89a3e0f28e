! libquarkd for Fortran: sessions, the upload of links, and solves. quarkd.h describes each type and its members.
!
! By default, links are u(3, 3, 4, nx, ny, nz, nt) with u(row, column, ...), and a spinor is b(3, 4, nx, ny, nz, nt), in
! double precision. Each function returns QUARKD_OK, or a status whose cause quarkd_message gives.
module quarkd
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: quarkd_connect, quarkd_connect_private, quarkd_disconnect, quarkd_upload, quarkd_gauge_destroy
    public :: quarkd_gauge_plaquette, quarkd_solve, quarkd_message

    integer(c_int), parameter, public :: QUARKD_OK = 0
    integer(c_int), parameter, public :: QUARKD_WILSON = 0, QUARKD_CLOVER = 1, QUARKD_STAGGERED = 2, QUARKD_ASQTAD = 3, &
        QUARKD_HISQ = 4, QUARKD_TWISTED_MASS = 5, QUARKD_TWISTED_CLOVER = 6, QUARKD_DOMAIN_WALL = 7, QUARKD_MOBIUS = 8
    integer(c_int), parameter, public :: QUARKD_DOUBLE = 1, QUARKD_SINGLE = 2, QUARKD_HALF = 3
    integer(c_int), parameter, public :: QUARKD_CG = 1, QUARKD_BICGSTAB = 2, QUARKD_GCR = 4, QUARKD_BICGSTAB_L = 5, &
        QUARKD_EIGCG = 6
    integer(c_int), parameter, public :: QUARKD_DEFLATION_OFF = 1, QUARKD_DEFLATION_CACHED = 2, QUARKD_DEFLATION_AUTO = 3
    integer(c_int), parameter, public :: QUARKD_SLICE_RULE_ON = 1, QUARKD_SLICE_RULE_OFF = 2
    integer(c_int), parameter, public :: QUARKD_M = 0, QUARKD_M_DAGGER = 1, QUARKD_NORMAL = 2
    integer(c_int), parameter, public :: QUARKD_ALL_SITES = 0, QUARKD_EVEN_SITES = 1, QUARKD_ODD_SITES = 2
    integer(c_int), parameter, public :: QUARKD_SYMMETRIC = 0, QUARKD_ASYMMETRIC = 1, QUARKD_NO_SCHUR = 2
    integer(c_int), parameter, public :: QUARKD_LEXICOGRAPHIC = 0, QUARKD_EVEN_ODD = 1, QUARKD_ODD_EVEN = 2

    real(c_double), parameter :: not_a_number = transfer(-1_c_int64_t, 1.0_c_double)

    type, bind(c), public :: quarkd_error
        integer(c_int) :: status = QUARKD_OK
        character(kind=c_char) :: message(512) = c_null_char
    end type

    ! The functions below fill in each size. A coupling that is not a number is unset.
    type, bind(c), public :: quarkd_action
        integer(c_size_t) :: size = 0
        integer(c_int) :: kind = QUARKD_WILSON
        real(c_double) :: mass = 0, kappa = 0, csw = not_a_number, csw_t = not_a_number, anisotropy = 1
        integer(c_int) :: boundary(4) = [1, 1, 1, -1]
        real(c_double) :: u0 = 1, naik_epsilon = 0
        type(c_ptr) :: paths = c_null_ptr, first_paths = c_null_ptr
        real(c_double) :: mu = not_a_number, epsilon = 0
        logical(c_bool) :: doublet = .false.
        integer(c_int) :: ls = 0
        real(c_double) :: m5 = not_a_number, b5 = not_a_number, c5 = not_a_number
        logical(c_bool) :: kappa_normalised = .false.
        real(c_double) :: twist_angle = not_a_number
    end type

    type, bind(c), public :: quarkd_options
        integer(c_size_t) :: size = 0
        integer(c_int) :: matrix = QUARKD_M, sites = QUARKD_ALL_SITES, schur = QUARKD_SYMMETRIC, reduce_to = 0
        real(c_double) :: shift = 0, tolerance = 1e-10_c_double, heavy_quark_tolerance = 0
        integer(c_int) :: max_iterations = 0
        type(c_ptr) :: guess = c_null_ptr
        integer(c_int) :: solver = 0, sloppy = 0, link_reals = 0
        real(c_double) :: reliable_delta = 0
        logical(c_bool) :: no_fallback = .false., tune = .false.
        integer(c_int) :: apply_precision = 0, cycle_length = 0, mr_steps = 0
        type(c_ptr) :: midpoint = c_null_ptr
        integer(c_int) :: priority = 0
        real(c_double) :: deadline_seconds = 0
        integer(c_int) :: fixed_iterations = 0, deflation = 0, deflation_vectors = 0, precise_link_reals = 0
        type(c_ptr) :: shift_tolerances = c_null_ptr
        logical(c_bool) :: history = .false.
        integer(c_int64_t) :: slice_rule = 0
    end type

    type, bind(c), public :: quarkd_result
        integer(c_size_t) :: size = 0
        logical(c_bool) :: has_solution = .false.
        real(c_double) :: residual = 0, heavy_quark_residual = 0
        integer(c_int) :: iterations = 0
        real(c_double) :: seconds = 0, queue_seconds = 0
        integer(c_int) :: link_reals = 0, batch_width = 0, stage_count = 0, stages(5, 8) = 0
        real(c_double) :: device_seconds = 0
        integer(c_int) :: deflated = 0
        real(c_double) :: transfer_seconds = 0, setup_seconds = 0, solve_seconds = 0, communication_seconds = 0
        real(c_double) :: slice_error = 0
    end type

    ! Fortran stores a matrix by columns, so here its links are transposed by default.
    type, bind(c), public :: quarkd_layout
        integer(c_size_t) :: size = 0
        integer(c_int) :: link_order = QUARKD_LEXICOGRAPHIC, spinor_order = QUARKD_LEXICOGRAPHIC
        integer(c_int) :: sites = QUARKD_ALL_SITES, precision = QUARKD_DOUBLE
        integer(c_size_t) :: site_bytes = 0
        logical(c_bool) :: per_direction = .false., transposed_links = .true., spin_inside_colour = .false., &
            sites_fastest = .false.
        integer(c_int) :: boundary(4) = 1
        logical(c_bool) :: phases_in_links = .false., x_first_phases = .false., temporal_gauge = .false.
    end type

    interface
        integer(c_int) function c_connect(address, session, err) bind(c, name="quarkd_connect")
            import
            character(kind=c_char), intent(in), optional :: address(*)
            type(c_ptr), intent(out) :: session
            type(quarkd_error), intent(inout) :: err
        end function

        integer(c_int) function c_private(daemon, flags, session, err) bind(c, name="quarkd_connect_private")
            import
            type(c_ptr), value :: daemon, flags
            type(c_ptr), intent(out) :: session
            type(quarkd_error), intent(inout) :: err
        end function

        integer(c_int) function c_upload(session, dims, layout, links, gauge, err) &
            bind(c, name="quarkd_gauge_upload_from")
            import
            type(c_ptr), value :: session, links
            integer(c_int), intent(in) :: dims(4)
            type(quarkd_layout), intent(in) :: layout
            type(c_ptr), intent(out) :: gauge
            type(quarkd_error), intent(inout) :: err
        end function

        integer(c_int) function c_solve(gauge, action, options, layout, count, sources, solutions, results, err) &
            bind(c, name="quarkd_solve_arrays")
            import
            type(c_ptr), value :: gauge
            type(quarkd_action), intent(in) :: action
            type(quarkd_options), intent(in) :: options
            type(quarkd_layout), intent(in) :: layout
            integer(c_int), value :: count
            type(c_ptr), intent(in) :: sources(*), solutions(*)
            type(quarkd_result), intent(inout) :: results(*)
            type(quarkd_error), intent(inout) :: err
        end function

        subroutine quarkd_disconnect(session) bind(c)
            import
            type(c_ptr), value :: session
        end subroutine

        subroutine quarkd_gauge_destroy(gauge) bind(c)
            import
            type(c_ptr), value :: gauge
        end subroutine

        real(c_double) function quarkd_gauge_plaquette(gauge) bind(c)
            import
            type(c_ptr), value :: gauge
        end function
    end interface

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
            quarkd_connect = c_connect(trim(address) // c_null_char, session, err)
        else
            quarkd_connect = c_connect(session=session, err=err)
        end if
    end function

    ! Starts the quarkd on the PATH for this session alone.
    integer(c_int) function quarkd_connect_private(session, err)
        type(c_ptr), intent(out) :: session
        type(quarkd_error), intent(inout) :: err
        quarkd_connect_private = c_private(c_null_ptr, c_null_ptr, session, err)
    end function

    type(quarkd_layout) function sized(layout)
        type(quarkd_layout), intent(in), optional :: layout
        if (present(layout)) sized = layout
        sized%size = c_sizeof(sized)
    end function

    ! `links` is the c_loc of your array; with per_direction, that of an array of four such.
    integer(c_int) function quarkd_upload(session, dims, links, gauge, err, layout)
        type(c_ptr), intent(in) :: session, links
        integer(c_int), intent(in) :: dims(4)
        type(c_ptr), intent(out) :: gauge
        type(quarkd_error), intent(inout) :: err
        type(quarkd_layout), intent(in), optional :: layout
        quarkd_upload = c_upload(session, dims, sized(layout), links, gauge, err)
    end function

    ! Solves for the sources as one batch. Each is given by its c_loc, and has a solution and a result.
    integer(c_int) function quarkd_solve(gauge, action, sources, solutions, results, err, options, layout)
        type(c_ptr), intent(in) :: gauge, sources(:), solutions(size(sources))
        type(quarkd_action), intent(in) :: action
        type(quarkd_result), intent(out) :: results(size(sources))
        type(quarkd_error), intent(inout) :: err
        type(quarkd_options), intent(in), optional :: options
        type(quarkd_layout), intent(in), optional :: layout
        type(quarkd_action) :: own_action
        type(quarkd_options) :: own_options
        own_action = action
        own_action%size = c_sizeof(own_action)
        if (present(options)) own_options = options
        own_options%size = c_sizeof(own_options)
        results%size = c_sizeof(results(1))
        quarkd_solve = c_solve(gauge, own_action, own_options, sized(layout), size(sources), sources, solutions, &
            results, err)
    end function
end module

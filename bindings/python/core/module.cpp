#include "bindings/python/core/module.hpp"

#include <cstring>

#include "bindings/python/core/operators.hpp"

namespace krylith::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const PivotError& error) {
        const nb::object type = nb::module_::import_("krylith._errors").attr("PivotError");
        PyErr_SetObject(type.ptr(), type(error.what(), error.pivot()).ptr());
    } catch (const NotConverged& error) {
        const nb::object raised =
            nb::module_::import_("krylith._errors").attr("failure_of")(to_python(error.report()));
        PyErr_SetObject(raised.type().ptr(), raised.ptr());
    } catch (const Error& error) {
        PyObject* const types[] = {PyExc_ValueError, PyExc_MemoryError, PyExc_RuntimeError,
                                   PyExc_RuntimeError};
        constexpr const char* causes[] = {"other", "input", "singular", "not_hermitian"};
        // A message may quote bytes of a file, which need not be UTF-8.
        const nb::object message =
            nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "replace"));
        const nb::object raised = nb::handle(types[static_cast<int>(error.kind())])(message);
        raised.attr("cause") = causes[static_cast<int>(error.cause())];
        PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
}

}  // namespace
}  // namespace krylith::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
    using namespace krylith::python;
    // The objects of a daemon thread outlive the interpreter.
    nb::set_leak_warnings(false);
    nb::register_exception_translator(translate);
    module.attr("version") = KRYLITH_VERSION_STRING;
    define_devices(module);
    define_operators(module);
    define_solvers(module);
    define_eigenpairs(module);
    define_dense(module);
    define_batches(module);
    define_snapshots(module);
    define_files(module);
    define_pictures(module);
#ifdef KRYLITH_WHEEL
    define_program(module);
#endif
}

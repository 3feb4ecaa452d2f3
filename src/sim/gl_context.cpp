#include "sim/gl_context.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>

#include <cstdlib>
#include <mutex>

#include "core/errors.h"

namespace tvla::sim {
namespace {

/// Defaults that the user's own variables override. They are set while the program loads, before it has threads.
[[gnu::constructor]] void configure_mesa() {
  // conda-forge's libEGL does not look in the folder that conda-forge's Mesa is installed in.
  ::setenv("__EGL_VENDOR_LIBRARY_DIRS", TVLA_EGL_VENDOR_FOLDER ":/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d",
           0);
  // The same pixels on machines with and without a GPU. Small frames are drawn fastest on the caller's thread.
  ::setenv("LIBGL_ALWAYS_SOFTWARE", "1", 0);
  ::setenv("LP_NUM_THREADS", "0", 0);
}

void require(bool succeeded, const char* step) {
  if (!succeeded) fail("cannot {} (EGL error {:#x}); the simulator needs Mesa's EGL driver", step, eglGetError());
}

EGLDisplay open_display() {
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, nullptr);
  require(eglInitialize(display, nullptr, nullptr) == EGL_TRUE, "start OpenGL without a display");
  return display;
}

}  // namespace

GlContext::GlContext() {
  static EGLDisplay display = open_display();
  display_ = display;
  eglBindAPI(EGL_OPENGL_API);
  context_ = eglCreateContext(display_, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, nullptr);
  require(context_ != EGL_NO_CONTEXT, "create an OpenGL context");
  const std::scoped_lock current(*this);
  const auto text = [](GLenum name) { return reinterpret_cast<const char*>(glGetString(name)); };
  driver_ = fmt::format("{}, OpenGL {}", text(GL_RENDERER), text(GL_VERSION));
}

GlContext::~GlContext() { eglDestroyContext(display_, context_); }

void GlContext::lock() {
  eglBindAPI(EGL_OPENGL_API);
  require(eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_) == EGL_TRUE, "use the OpenGL context");
}

void GlContext::unlock() { eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT); }

}  // namespace tvla::sim

"""OpenGL is chosen once in a process, so each case has its own."""

import os
import subprocess
import sys

MESA = "/usr/share/glvnd/egl_vendor.d/50_mesa.json"
RENDER = """
import zlib, planet_sim
with planet_sim.make("cartpole-swingup") as env:
    print(zlib.crc32(env.reset(seed=0)[0].tobytes()))
    from OpenGL import GL
    with env.unwrapped.simulator.env.physics.contexts.gl.make_current() as context:
        print(context.call(GL.glGetString, GL.GL_RENDERER).decode())
"""


def output(script, **changes):
    chosen = ("MUJOCO_GL", "PYOPENGL_PLATFORM")
    environment = {key: value for key, value in os.environ.items() if key not in chosen} | changes
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


def test_frames_are_drawn_in_software_whatever_egl_would_use():
    default = output(RENDER, __EGL_VENDOR_LIBRARY_FILENAMES="/none")
    assert "llvmpipe" in default
    # Mesa's own EGL, told to use no GPU, so that the comparison holds on any machine.
    software = {"LIBGL_ALWAYS_SOFTWARE": "1", "__EGL_VENDOR_LIBRARY_FILENAMES": MESA}
    assert output(RENDER, MUJOCO_GL="egl", **software) == default
    assert output(RENDER, PYOPENGL_PLATFORM="egl", **software) == default


def test_triton_can_be_imported_after_a_frame_is_drawn(tmp_path):
    # The real one would crash, but torch's CPU build has none. This one says if it came too late.
    (tmp_path / "triton.py").write_text("late = 'libLLVM' in open('/proc/self/maps').read()")
    script = f"import sys; sys.path.insert(0, {str(tmp_path)!r}){RENDER}"
    assert output(script + "import triton; print(triton.late)").endswith("False\n")

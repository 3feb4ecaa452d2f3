"""Times `tvla bench label` beside a MuJoCo and NumPy labeller, and checks its labels and link poses.

    python benchmarks/label_peers.py ROBOT.urdf [--tvla build/bin/tvla] [--frames 100]

Needs mujoco, pin, trimesh, pycollada and safetensors, and an EGL driver. The peer shares only the URDF, the joint
values and the camera with tvla: it reads the meshes with trimesh, and poses and renders them with MuJoCo.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# One core for the peer too. These are read when the libraries load.
os.environ.update(MUJOCO_GL="egl", EGL_PLATFORM="surfaceless", LP_NUM_THREADS="0", OPENBLAS_NUM_THREADS="1")

import mujoco
import numpy as np
import pinocchio
import trimesh
from safetensors.numpy import load_file

SIDE, PATCH, INTERVALS = 224, 14, (8, 15)
GRID = SIDE // PATCH
NEAR, FAR = 0.01, 50.0


def joint_values(urdf: Path, independent: dict[str, list[float]]) -> dict[str, np.ndarray]:
    """Every moving joint's value in each frame, mimics included."""
    mimics = {j.attrib["name"]: m.attrib for j in ET.parse(urdf).findall("joint") for m in j.findall("mimic")}

    def value(name: str) -> np.ndarray:
        if name in independent:
            return np.array(independent[name])
        mimic = mimics[name]
        return float(mimic.get("multiplier", 1)) * value(mimic["joint"]) + float(mimic.get("offset", 0))

    return {name: value(name) for name in [*independent, *mimics]}


def pinocchio_error(urdf: Path, joints: dict[str, np.ndarray], poses: dict[str, Any]) -> float:
    """The largest difference in any element of any link's pose."""
    model = pinocchio.buildModelFromUrdf(str(urdf))
    data = model.createData()
    worst = 0.0
    for frame in range(len(next(iter(joints.values())))):
        motion = np.zeros(model.nv)
        for name, values in joints.items():
            motion[model.joints[model.getJointId(name)].idx_v] = values[frame]
        pinocchio.framesForwardKinematics(model, data, pinocchio.integrate(model, pinocchio.neutral(model), motion))
        for link, own in poses.items():
            theirs = data.oMf[model.getFrameId(link, pinocchio.BODY)].homogeneous
            worst = max(worst, np.abs(theirs - own[frame]).max())
    return worst


def read_mesh(urdf: Path, name: str) -> Any:
    parts = Path(name.removeprefix("package://")).parts
    tails = (folder.joinpath(*parts[i:]) for i in range(len(parts)) for folder in urdf.resolve().parents[:2])
    mesh = trimesh.load(next(path for path in tails if path.is_file()), force="scene", skip_materials=True)
    return (mesh.convert_units("meters") if mesh.units else mesh).to_mesh()


def load_model(urdf: Path, folder: Path, fovy: float, camera_pose: np.ndarray) -> Any:
    """MuJoCo reads no COLLADA or glTF, so the visual meshes are rewritten as STL."""
    robot = ET.parse(urdf).getroot()
    for link in robot.findall("link"):
        for unused in link.findall("collision") + link.findall("inertial"):
            link.remove(unused)
        for visual in link.findall("visual"):
            visual.attrib.clear()
    for index, mesh in enumerate(robot.findall("link/visual/geometry/mesh")):
        read_mesh(urdf, mesh.attrib["filename"]).export(folder / f"{index}.stl")
        mesh.attrib["filename"] = str(folder / f"{index}.stl")
    options = dict(discardvisual="false", fusestatic="false", strippath="false", boundmass="1", boundinertia="1")
    ET.SubElement(ET.SubElement(robot, "mujoco"), "compiler", options)

    spec = mujoco.MjSpec.from_string(ET.tostring(robot, encoding="unicode"))
    turn = np.zeros(4)
    mujoco.mju_mat2Quat(turn, (camera_pose[:3, :3] * [1, -1, -1]).ravel())
    spec.worldbody.add_camera(pos=camera_pose[:3, 3], quat=turn, fovy=np.degrees(fovy))
    spec.stat.extent = 1
    spec.visual.map.znear, spec.visual.map.zfar = NEAR, FAR
    spec.visual.quality.offsamples = spec.visual.quality.shadowsize = 0
    spec.visual.global_.offwidth = spec.visual.global_.offheight = SIDE
    return spec.compile()


@dataclass
class Frame:
    body: np.ndarray  # per pixel; -1 on the background
    points: np.ndarray  # per pixel, in the camera's frame
    poses: np.ndarray  # per body, in the camera's frame


class PeerLabeller:
    """Renders each frame once, with depth and segmentation from the same pass."""

    def __init__(self, model: Any, fovy: float, camera_pose: np.ndarray) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        self.gl = mujoco.GLContext(SIDE, SIDE)
        self.gl.make_current()
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        self.context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.context)
        self.scene = mujoco.MjvScene(model, 1000)
        self.scene.flags[:] = 0
        self.scene.flags[[int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]] = 1
        self.camera, self.options = mujoco.MjvCamera(), mujoco.MjvOption()
        self.camera.type, self.camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        self.from_world = np.linalg.inv(camera_pose)
        self.focal, self.centre = SIDE / 2 / np.tan(fovy / 2), (SIDE - 1) / 2
        y, x = (np.mgrid[:SIDE, :SIDE] - self.centre) / self.focal
        self.rays = np.dstack([x, y, np.ones_like(x)]).astype(np.float32)

    def render(self, joints: dict[str, np.ndarray], frame: int) -> Frame:
        for name, values in joints.items():
            self.data.joint(name).qpos = values[frame]
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        mujoco.mjv_updateScene(self.model, self.data, self.options, None, self.camera, 7, self.scene)
        viewport = mujoco.MjrRect(0, 0, SIDE, SIDE)
        colour, stored = np.empty((SIDE, SIDE, 3), np.uint8), np.empty((SIDE, SIDE), np.float32)
        mujoco.mjr_render(viewport, self.scene, self.context)
        mujoco.mjr_readPixels(colour, stored, viewport, self.context)
        geoms = self.scene.geoms[: self.scene.ngeom]
        body_of_colour = np.array([-1] + [self.model.geom_bodyid[geom.objid] for geom in geoms])
        depth = NEAR * FAR / (NEAR + stored[::-1] * (FAR - NEAR))
        poses = np.tile(np.eye(4), (self.model.nbody, 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = self.data.xmat.reshape(-1, 3, 3), self.data.xpos
        return Frame(body_of_colour[colour[::-1, :, 0]], self.rays * depth[..., None], self.from_world @ poses)

    def patch_flow(self, earlier: Frame, later: Frame) -> tuple[np.ndarray, np.ndarray]:
        """In pixels, with its mask."""
        y, x = np.nonzero(earlier.body >= 0)
        body = earlier.body[y, x]
        motion = (later.poses @ np.linalg.inv(earlier.poses))[body]
        moved = np.einsum("nij,nj->ni", motion[:, :3, :3], earlier.points[y, x]) + motion[:, :3, 3]
        seen = self.focal * moved[:, :2] / moved[:, 2:] + self.centre
        nearest = np.rint(seen).astype(int)
        u, v = nearest.clip(0, SIDE - 1).T
        there = later.points[v, u]
        valid = (u == nearest[:, 0]) & (v == nearest[:, 1]) & (later.body[v, u] == body)
        valid &= np.linalg.norm(there - moved, axis=1) <= np.maximum(0.005, there[:, 2] / self.focal)
        patch = (y // PATCH * GRID + x // PATCH)[valid]
        counts = np.bincount(patch, minlength=GRID * GRID)
        sums = [np.bincount(patch, part[valid], GRID * GRID) for part in (seen[:, 0] - x, seen[:, 1] - y)]
        flow = np.stack(sums, axis=1) / np.maximum(counts, 1)[:, None]
        return flow.reshape(GRID, GRID, 2), (counts >= 0.1 * PATCH * PATCH).reshape(GRID, GRID)

    def label(self, joints: dict[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        flow = np.zeros((count, len(INTERVALS), GRID, GRID, 2))
        mask = np.zeros(flow.shape[:-1], bool)
        robot = np.zeros((count, SIDE, SIDE), bool)
        recent: dict[int, Frame] = {}
        for t in range(count):
            recent[t] = self.render(joints, t)
            robot[t] = recent[t].body >= 0
            for i, interval in enumerate(INTERVALS):
                if t >= interval:
                    flow[t, i], mask[t, i] = self.patch_flow(recent[t - interval], recent[t])
            recent.pop(t - max(INTERVALS), None)
        return {"flow": flow, "mask": mask, "robot": robot}


def compare(folder: Path, peer: dict[str, np.ndarray]) -> dict[str, float]:
    count = len(peer["flow"])
    labels = load_file(folder / "episode_000000.safetensors")
    robot = load_file(folder / "dense/episode_000000.link.safetensors")["link"][:count] >= 0
    mask = labels["mask"][:count]
    errors = np.linalg.norm(SIDE * labels["flow"][:count] - peer["flow"], axis=-1)[mask & peer["mask"]]
    return {
        "pixel_mask_iou": (robot & peer["robot"]).sum() / (robot | peer["robot"]).sum(),
        "patch_mask_iou": (mask & peer["mask"]).sum() / (mask | peer["mask"]).sum(),
        "flow_error_mean_px": errors.mean(),
        "flow_error_p99_px": np.quantile(errors, 0.99),
        "flow_error_max_px": errors.max(),
        "patches_within_0.1_px": (errors <= 0.1).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("urdf", type=Path)
    parser.add_argument("--tvla", default="build/bin/tvla")
    parser.add_argument(
        "--frames", type=int, default=100, help="that the peer labels, from 16 to 400; tvla labels 40 times as many"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [arguments.tvla, "bench", "label", "--urdf", arguments.urdf, "--set", f"keep={folder}", "--json"]
        command += ["--set", f"frames={40 * arguments.frames}"]
        own = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        scene = json.loads((folder / "scene.json").read_text())
        joints, camera_pose = joint_values(arguments.urdf, scene["joints"]), np.array(scene["X_WC"])
        peer = PeerLabeller(load_model(arguments.urdf, folder, scene["fovy"], camera_pose), scene["fovy"], camera_pose)
        peer.render(joints, 0)
        start = time.perf_counter()
        labels = peer.label(joints, arguments.frames)
        peer_rate = arguments.frames / (time.perf_counter() - start)
        result = {
            "triangles": own["triangles"],
            "frames_per_s_per_core": own["frames_per_s_per_core"],
            "peer_frames_per_s_per_core": peer_rate,
            "speedup": own["frames_per_s_per_core"] / peer_rate,
            "pinocchio_error": pinocchio_error(arguments.urdf, joints, scene["X_WL"]),
            **compare(folder, labels),
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()

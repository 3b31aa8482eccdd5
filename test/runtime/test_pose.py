import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from aquamds_ros import Pose

VECTORS = st.tuples(*[st.floats(-4, 4)] * 3)
POSES = st.builds(Pose.from_rotation_vector, VECTORS, VECTORS)


def test_a_quarter_turn_about_z_takes_x_to_y():
    world_from_body = Pose.from_quaternion((0, 0, 1, 1), (10, 0, 0))
    assert np.allclose(world_from_body.transform((1, 0, 0)), (10, 1, 0))
    assert np.allclose(world_from_body.rotate([(1, 0, 0)]), [(0, 1, 0)])
    assert np.allclose(world_from_body.rotation_vector, (0, 0, np.pi / 2))
    halfway = Pose().interpolate(world_from_body, 0.5)
    assert np.allclose(halfway.transform((2**0.5, 0, 0)), (6, 1, 0))


@given(POSES, POSES)
@example(Pose.from_quaternion((1, 0, 0, 0)), Pose.from_quaternion((0, 0, 0, 0)))
def test_poses_compose_invert_and_convert_as_their_matrices_do(first, second):
    assert np.allclose((first @ second).matrix, first.matrix @ second.matrix)
    assert np.allclose(first.inverse().matrix, np.linalg.inv(first.matrix))
    assert np.allclose(Pose.from_quaternion(first.quaternion).rotation, first.rotation)
    assert np.allclose(first.interpolate(second, 1).matrix, second.matrix)

"""ROS messages to arrays and back, with no rclpy. Readers take rclpy's and rosbags' objects."""

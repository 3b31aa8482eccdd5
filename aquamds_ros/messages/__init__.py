"""ROS messages to arrays and back. Readers take rclpy's and rosbags' objects alike."""

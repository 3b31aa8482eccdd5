# The node's parameters, at their defaults. `aquamds run --params-file` takes this file too.
/**:
  ros__parameters:
    # An ONNX model from `aquamds export`; empty means the shipped one.
    model: ""
    # One asked for by name never falls back. One of auto, tensorrt, cuda, cpu.
    backend: "auto"
    # Of a TensorRT engine. One of fp16, fp32.
    precision: "fp16"
    # CPU threads for the model; 0 means one for each core, up to four. A whole number from 0 to
    # 256.
    threads: 1
    # Configure and activate without a lifecycle manager.
    autostart: true

    camera:
      # Video to read in place of the image topic: udp://ADDRESS:PORT or rtsp://HOST/PATH.
      stream: ""
      # The optical frame of a stream.
      frame_id: "camera_optical"
      # A calibration file (ROS, OpenCV or Kalibr), used in place of camera_info.
      calibration_file: ""
      # An image of the frame's shape, black where it is not the scene.
      mask_file: ""
      # Degrees across the longer side, under water, for when there is no calibration; 0 means
      # unknown. A number from 0 to 160.
      field_of_view: 0.0
      # The image is rectified, so P describes it and not K and D.
      rectified: false
      # Bits in use in a 16-bit encoding; 0 means the least of 10, 12 and 16 that has fitted. A
      # whole number from 0 to 16.
      bit_depth: 0

    enhance:
      # How much of the colour correction is applied. A number from 0 to 1.
      strength: 1.0
      # Remove marine snow.
      remove_snow: true

    motion:
      # Measure depth from the camera's motion, given a calibration.
      enabled: true

    scale:
      # Where the metric scale comes from; auto takes whatever arrives. One of auto, range, dvl,
      # odometry, points, altitude, none.
      source: "auto"
      # Seconds with no usable measurement after which metric output stops, while the camera is
      # not tracked. A number from 0.05 to 60.
      timeout: 1.0
      # Take the seabed as flat, so that an altimeter that the camera cannot see gives a scale at
      # once.
      flat_seabed: false
      # Metres above the seabed to assume when no sensor has spoken; 0 means none. A number from 0
      # to 100.
      altitude: 0.0
      # Degrees that the camera looks below the horizontal, for the assumed altitude. A number
      # from -45 to 90.
      camera_tilt: 0.0

    range:
      # The beam's direction, in the optical frame; all zeros means use tf.
      direction: [0.0, 0.0, 0.0]
      # Metres from the camera, in the optical frame; used with direction.
      position: [0.0, 0.0, 0.0]
      # Seconds by which readings are older than their stamps or arrival. A number from 0 to 1.5.
      lag: 0.0

    dvl:
      # The DVL's z axis, in the optical frame; all zeros means use tf.
      direction: [0.0, 0.0, 0.0]
      # Metres from the camera, in the optical frame; used with direction.
      position: [0.0, 0.0, 0.0]
      # Degrees between each beam and the z axis. A number from 0 to 60.
      beam_angle: 22.5
      # Degrees from the DVL's x axis towards its y axis, in the message's order.
      beam_azimuths: [135.0, 225.0, 315.0, 45.0]
      # Use a message only while it shows bottom lock.
      needs_lock: true

    odometry:
      # The x axis of the vehicle's odometry's child frame, in the optical frame; all zeros means
      # use tf.
      direction: [0.0, 0.0, 0.0]
      # Metres from the camera, in the optical frame; used with direction.
      position: [0.0, 0.0, 0.0]

    output:
      # Metric depth with less confidence is NaN. A number from 0 to 1.
      min_confidence: 0.5
      # The cloud takes every nth row and column of the depth map. A whole number from 1 to 32.
      cloud_stride: 1
      # Of the enhanced image. One of rgb8, bgr8.
      encoding: "rgb8"
      # Pixels along the preview's longer side. A whole number from 64 to 3840.
      preview_size: 640
      # The preview's JPEG quality. A whole number from 1 to 100.
      preview_quality: 75
      # The most pixels along the compressed enhanced image's longer side. A whole number from 64
      # to 7680.
      compressed_size: 640
      # Its JPEG quality. A whole number from 1 to 100.
      compressed_quality: 60
      # Its most frames a second; 0 means all. A number from 0 to 240.
      compressed_rate: 10.0
      # The most pixels along the RGB-D images' longer side. A whole number from 64 to 3840.
      rgbd_size: 640
      # The fixed frame of ~/odometry.
      odometry_frame: "aquamds_odom"
      # Publish tf from odometry_frame to this frame, such as base_link; empty means no tf.
      tf_frame: ""

    scan:
      # The scan's frame, with x ahead and z up.
      frame: "base_link"
      # A frame whose z is up however the vehicle leans, such as odom; empty means frame.
      level_frame: ""
      # Metres from the frame up to the band's bottom. A number from -50 to 50.
      min_height: -0.4
      # Metres from the frame up to the band's top. A number from -50 to 50.
      max_height: 0.4
      # Metres to which the scan reaches. A number from 0.2 to 100.
      range_max: 4.0

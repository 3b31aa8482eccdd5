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
      # A ROS camera YAML, used in place of camera_info.
      calibration_file: ""
      # Degrees across the longer side, under water, for when there is no calibration; 0 means
      # unknown. A number from 0 to 160.
      field_of_view: 0.0
      # The image is rectified, so P describes it and not K and D.
      rectified: false
      # Bits in use in a 16-bit encoding; 0 means the least of 10, 12 and 16 that has fitted. A
      # whole number from 0 to 16.
      bit_depth: 0

    scale:
      # Where the metric scale comes from; auto takes whatever arrives. One of auto, range, dvl, points,
      # altitude, none.
      source: "auto"
      # Seconds with no usable reading after which metric output stops. A number from 0.05 to 60.
      timeout: 1.0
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
      # Use a reading only while beam_velocities_valid is set.
      needs_lock: true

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

name: napari-splice
display_name: napari-splice
categories: [Image Processing, IO, Visualization]
contributions:
  commands:
    - id: napari-splice.read
      title: Open a slide
      python_name: napari_splice.gui.plugin:get_reader
    - id: napari-splice.synthetic_sample
      title: Open a synthetic slide
      python_name: napari_splice.gui.plugin:synthetic_sample
    - id: napari-splice.dock
      title: Open every part in one dock
      python_name: napari_splice.gui.dock:Dock
    - id: napari-splice.slide
      title: Browse the slide
      python_name: napari_splice.gui.dock:SlideAlone
    - id: napari-splice.collage
      title: Draw the collage
      python_name: napari_splice.gui.dock:CollageAlone
    - id: napari-splice.similar
      title: Find similar cases
      python_name: napari_splice.gui.dock:SimilarAlone
    - id: napari-splice.reconstruction
      title: See what compression keeps
      python_name: napari_splice.gui.dock:ReconstructionAlone
    - id: napari-splice.archive
      title: Keep the archive
      python_name: napari_splice.gui.dock:ArchiveAlone
    - id: napari-splice.latent_map
      title: Map patches by likeness
      python_name: napari_splice.gui.dock:LatentMapAlone
    - id: napari-splice.write
      title: Save for QuPath
      python_name: napari_splice.gui.plugin:write_layers
  writers:
    - command: napari-splice.write
      display_name: QuPath annotations
      layer_types: ["labels*", "points*", "shapes*", "vectors*"]
      filename_extensions: [".geojson"]
  readers:
    - command: napari-splice.read
      accepts_directories: true
      filename_patterns:
        ["*.svs", "*.tif", "*.tiff", "*.ndpi", "*.mrxs", "*.scn", "*.bif", "*.vms", "*.vmu",
         "*.svslide", "*.czi", "*.vsi", "*.dcm", "*.qptiff", "*.btf", "*.tf2", "*.tf8",
         "*.png", "*.jpg", "*.jpeg", "*.vaez",
         "*.geojson", "*.json", "*.xml", "*.geojson.gz", "*.json.gz", "*.geojson.zip"]
  sample_data:
    - key: synthetic
      display_name: Synthetic slide
      command: napari-splice.synthetic_sample
  widgets:
    - {command: napari-splice.dock, display_name: SPLICE}
    - {command: napari-splice.slide, display_name: Slide}
    - {command: napari-splice.collage, display_name: Collage}
    - {command: napari-splice.similar, display_name: Find similar}
    - {command: napari-splice.reconstruction, display_name: Reconstruction}
    - {command: napari-splice.archive, display_name: Archive}
    - {command: napari-splice.latent_map, display_name: Latent map}

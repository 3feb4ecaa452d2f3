# StreamPI on CALVIN ABC (arXiv 2608.26067), for a LeRobot copy of it such as InternRobotics/InternData-Calvin_ABC.
# Name its columns in `dataset.state` and `dataset.action` if they are not the usual ones; `tvla inspect` lists them.
extends: recipes/streampi_libero
policy: {normalization: mean_std}

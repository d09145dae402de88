// Convolution layers.
#pragma once

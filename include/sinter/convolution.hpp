// Convolution.
#pragma once

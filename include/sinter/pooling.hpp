// Pooling.
#pragma once

"""Moves a chain of particles on springs for ten steps in OpenMM and prints where they end."""

import openmm

# OpenMM pads to a multiple of 32 with bytes that it never sets, and reads them back.
PARTICLES = 32
system, springs = openmm.System(), openmm.HarmonicBondForce()
for index in range(PARTICLES):
    system.addParticle(12.0)
    if index > 0:
        springs.addBond(index - 1, index, 0.15, 1000.0)
system.addForce(springs)
integrator = openmm.VerletIntegrator(0.002)
platform = openmm.Platform.getPlatformByName("OpenCL")
device = {"OpenCLPlatformIndex": "0", "DeviceIndex": "0"}
context = openmm.Context(system, integrator, platform, device)
context.setPositions([(0.2 * index, 0.05 * (index % 2), 0) for index in range(PARTICLES)])
integrator.step(10)
print(context.getState(getPositions=True).getPositions())

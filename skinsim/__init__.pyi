from .api.check import check as check
from .api.fits import fit_filter as fit_filter
from .api.generate import generate as generate
from .core.colorimetry import colours as colours
from .core.errors import InputError as InputError
from .core.indices import erythema_index as erythema_index
from .core.indices import eumelanin_class as eumelanin_class
from .core.indices import melanin_index as melanin_index
from .core.shape import derivative as derivative
from .core.spectra import WAVELENGTHS as WAVELENGTHS
from .data.bioskin import load_bioskin as load_bioskin
from .data.bioskin import read_bioskin as read_bioskin
from .data.issa import load_issa as load_issa
from .data.tables import read_spectra as read_spectra
from .data.writing import write_table as write_table
from .evaluation.fakes import make_fakes as make_fakes
from .filters.calibrated import CalibratedFilter as CalibratedFilter
from .filters.pairwise import PairwiseFilter as PairwiseFilter
from .filters.pca_gmm import PCAGMMFilter as PCAGMMFilter
from .filters.pointwise import PointwiseFilter as PointwiseFilter
from .filters.rules import RulesFilter as RulesFilter
from .filters.two_stage import TwoStageFilter as TwoStageFilter
from .generators.mixture import SkinGenerator as SkinGenerator
from .generators.published import PublishedGenerator as PublishedGenerator
from .models.bvcm.model import BVCM as BVCM
from .render.runner import render_report as render_report

__version__: str
